import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import wait_for

import nextclick
from nextclick import progress
from nextclick.jit import cache, internals
from nextclick.models.blend.scorer import BlendParameters
from nextclick.retrieval import scoring
from nextclick.retrieval.answer import answer
from nextclick.runtime.writer import Writer

SOURCE = Path(nextclick.__file__).parent
HASH = "from nextclick.data.ids import id_key; print(id_key('a'))"
LIST = """
import nextclick, polars as pl
log = pl.DataFrame({"session_id": [1, 1, 2, 2, 3, 3], "item_id": list("abacab")})
print(nextclick.fit(log, "blend").recommend(["a"]))
"""


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_numbas_private_parts_are_still_there():
    parts = [(owner, name) for owner, names in internals.PRIVATE_PARTS.items() for name in names]
    assert [part for part in parts if not hasattr(*part)] == []


def test_only_one_file_uses_them():
    users = [path.name for path in SOURCE.rglob("*.py") if "numba.core" in path.read_text()]
    assert users == ["internals.py"]


def test_the_key_covers_what_a_kernel_imports():
    nextclick.Blend()
    found = {path.name for path in cache.sources_of("nextclick.models.blend.scorer")}
    assert found >= {"memory.py", "history.py", "simd.py", "units.py", "internals.py", "heap.py"}
    assert "cknn.py" not in found


@pytest.mark.slow
def test_kernels_run_on_stock_numba():
    stock = run(LIST, NEXTCLICK_STOCK_NUMBA="1", NUMBA_OPT="0")  # optimising would only take time
    assert stock.stdout == run(LIST).stdout


@pytest.mark.slow
def test_a_changed_constant_elsewhere_compiles_anew(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "nextclick")
    settings = {"PYTHONPATH": str(tmp_path), "NEXTCLICK_CACHE": str(tmp_path / "cache")}
    before, again = run(HASH, **settings), run(HASH, **settings)
    assert ("Compiling" in before.stderr, again.stderr, again.stdout) == (True, "", before.stdout)
    table = tmp_path / "nextclick/jit/hash_table.py"
    table.write_text(table.read_text().replace("7C15", "7C17"))
    assert run(HASH, **settings).stdout != before.stdout


@pytest.mark.slow
def test_each_processor_has_its_entries_and_a_damaged_one_is_reported(tmp_path):
    own = {"NEXTCLICK_CACHE": str(tmp_path)}
    other = own | {"NUMBA_CPU_NAME": "generic"}
    first = [run(HASH, **settings) for settings in (own, other)]
    assert ["Compiling" in done.stderr for done in first] == [True, True]
    assert [run(HASH, **settings).stderr for settings in (own, other)] == ["", ""]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    mended = run(HASH, **own)
    assert "cannot be loaded: it is cut short" in mended.stderr
    assert (mended.stdout, run(HASH, **own).stderr) == (first[0].stdout, "")


@pytest.mark.slow
def test_processes_that_start_together_compile_a_kernel_once(tmp_path):
    counting = (
        "from nextclick.data.ids import _hash_one, id_key; id_key('a'); "
        "print(sum(_hash_one.stats.cache_misses.values()))"
    )
    with ThreadPoolExecutor(3) as pool:
        runs = pool.map(lambda _: run(counting, NEXTCLICK_CACHE=str(tmp_path)), range(3))
    assert sorted(int(done.stdout) for done in runs) == [0, 0, 1]
    assert len(list(tmp_path.iterdir())) == 1


def test_the_side_process_compiles_what_a_fitted_model_needs(full_shop):
    """It starts from an empty model, whose kernels must have the same types."""
    fitted = nextclick.fit(full_shop.clicks, items=full_shop.items)._writer
    for writer in (fitted, Writer.empty("blend")):
        writer.searcher.compile()
    assert len(answer.overloads) == len(scoring._scorers[BlendParameters].overloads) == 1


def test_compiling_is_shown_in_place_of_the_task_that_waits_for_it(monkeypatch, caplog):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "SECONDS_PER_LINE", 0.001)
    caplog.set_level("INFO", "nextclick")

    def wait_to_see(start):
        caplog.clear()
        wait_for(lambda: any(line.startswith(start) for line in caplog.messages))

    with progress.progress("Replaying", 4) as advance:
        advance(1)
        with progress.compiling():
            wait_to_see("Compiling kernel")
            caplog.clear()
            wait_for(lambda: caplog.messages)
            assert not any("%" in line for line in caplog.messages)
        wait_to_see("Replaying (25%")
