import gc
import json
import resource
import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest
from samples import L, log

import nextclick
from nextclick.retrieval.answer import answer
from nextclick.storage.model_files import open_folder, write_folder


@pytest.fixture
def folder(tmp_path):
    model = nextclick.fit(L, "cknn")
    model.set_item("a", title="A")
    model.save(tmp_path / "model")
    return tmp_path / "model"


def test_saving_replaces_only_the_model(folder):
    (folder / "notes.txt").write_text("mine")
    (folder / "visits.npy").write_text("mine too")
    before, held = len(list(folder.iterdir())), nextclick.load(folder)
    held.learn(log("x y"))
    held.save(folder)
    assert len(list(folder.iterdir())) == before
    assert (folder / "visits.npy").read_text() == "mine too"
    assert "y" in nextclick.load(folder)


def test_another_programs_manifest_is_kept(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "my app"}')
    with pytest.raises(nextclick.InputError, match="not a nextclick model"):
        nextclick.fit(L, "cknn").save(tmp_path)


def test_damage_to_any_file_is_refused(folder):
    for path in folder.iterdir():
        content = path.read_bytes()
        flipped = content[:-4] + bytes([content[-4] ^ 1]) + content[-3:]
        for damaged in (content[: len(content) // 2], flipped, b""):
            path.write_bytes(damaged)
            with pytest.raises(nextclick.InputError, match="damaged"):
                nextclick.load(folder)
        path.write_bytes(content)


def test_wrong_arrays_with_right_checksums_never_reach_a_kernel(folder, tmp_path):
    with open_folder(folder) as (manifest, arrays):
        arrays = {name: np.array(array) for name, array in arrays.items()}
    settings = {"model": manifest.model, "timed": True, "max_session_clicks": 3000}
    for name in ("visits", "visit_clicks", "postings", "session_lengths", "attribute_0_codes"):
        for wrong in (arrays[name] + 1000, arrays[name][:-1]):
            write_folder(tmp_path / "made", arrays | {name: wrong}, **settings)
            with pytest.raises(nextclick.InputError, match="damaged"):
                nextclick.load(tmp_path / "made")


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(nextclick.InputError, match="upgrade nextclick"):
        nextclick.load(folder)


SAVE = """
import os, signal, sys, nextclick
model = nextclick.load(sys.argv[1])
for number in range(400):
    model.learn_click(number // 4, f"new {number}")
syncs, sync = iter(range(int(sys.argv[2]), -1, -1)), os.fsync
os.fsync = lambda file: sync(file) if next(syncs) else os.kill(os.getpid(), signal.SIGKILL)
model.save(sys.argv[1])
"""


@pytest.mark.slow
@pytest.mark.parametrize("syncs", [0, 5, 10, 11])
def test_a_killed_save_leaves_the_previous_model(folder, syncs):
    done = subprocess.run([sys.executable, "-c", SAVE, folder, str(syncs)], check=False)
    assert done.returncode == -signal.SIGKILL
    assert nextclick.load(folder).stats.clicks == len(L)


def test_a_full_disk_leaves_the_previous_model(folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    before = sorted(folder.iterdir())
    done = subprocess.run(
        [sys.executable, "-c", SAVE, folder, "99"], preexec_fn=limit, capture_output=True, text=True
    )
    assert "File too large" in done.stderr
    assert sorted(folder.iterdir()) == before
    assert nextclick.load(folder).stats.clicks == len(L)


def test_a_loaded_model_needs_no_new_kernel(blend, tmp_path):
    blend.recommend([1])
    blend.save(tmp_path)
    compiled = len(answer.signatures)
    nextclick.load(tmp_path).recommend([1])
    assert len(answer.signatures) == compiled


def test_a_saved_model_is_small(tmp_path):
    clicks = nextclick.simulate_shop(100_000, views_only=True).clicks
    nextclick.fit(clicks, "cknn").save(tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 24 * len(clicks)


def test_a_model_that_is_let_go_is_freed_at_once(blend, tmp_path):
    """A service swaps in a new one at every snapshot."""
    blend.save(tmp_path)
    writer = nextclick.load(tmp_path)._writer
    writer.warm_up()
    gc.collect()
    index = weakref.ref(writer.index)
    del writer
    assert index() is None
