"""The Dockerfile's settings and commands, run directly. No image is built."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from machine import run, unchecked, wait_for

from nextclick.jit.cache import cache_folder

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_what_it_copies_is_there_and_not_ignored():
    allowed = (ROOT / ".dockerignore").read_text().split()
    for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.M):
        assert all((ROOT / name).exists() and f"!{name}" in allowed for name in line.split())


def test_after_compile_a_service_compiles_nothing(tmp_path, serve, full_shop):
    """Only the default model, to save time."""
    cache = tmp_path / "kernels"
    env = unchecked(NEXTCLICK_CACHE=str(cache))
    command = shlex.split(re.search(r"^RUN nextclick (.*)", DOCKERFILE, re.M)[1])
    assert run(*command, "--model", "blend", env=env).returncode == 0
    compiled = set(cache.iterdir())
    full_shop.clicks.to_frame().write_csv(clicks := tmp_path / "clicks.csv")
    full_shop.items.write_csv(items := tmp_path / "items.csv")
    server = serve(tmp_path / "model", env=env)
    server.recommend(session_id="s", visitor_id="v", click=1, explain=True)
    assert run("fit", clicks, "--items", items, "-o", server.folder, env=env).returncode == 0
    server.http.delete("/v1/visitors/v").raise_for_status()
    wait_for(lambda: "Swapped in a snapshot" in server.notes)
    server.recommend(items=[1], goal="revenue", at_most={"category": 1}, explain=True)
    assert set(cache.iterdir()) == compiled
    for kernel in compiled:  # which later tests are then spared
        if not (cache_folder() / kernel.name).exists():
            shutil.move(kernel, cache_folder())
