import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from samples import L

import nextclick
from nextclick import ListOptions
from nextclick.data.events import Event
from nextclick.runtime.searcher import UserContext
from nextclick.threads import BusyError, without_waiting


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "checked"), [("blend:examples=0", "1"), ("blend:examples=0", "0"), ("capacity", "0")]
)
def test_every_method_runs_beside_the_others(spec, checked):
    """Without bounds checks, this is the machine code that users run."""
    program = Path(__file__).with_name("many_threads.py")
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", program, spec],
        env=os.environ | {"NUMBA_BOUNDSCHECK": checked},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_call_that_may_not_wait_changes_nothing():
    writer = nextclick.fit(L, "cknn")._writer
    writer.warm_up()
    writer.index.lock.acquire_read()
    with pytest.raises(BusyError):
        without_waiting(lambda: writer.learn_each([Event("s9", "a", 0)]))
    writer.index.lock.release_read()
    writer.index.lock.acquire_write()
    with pytest.raises(BusyError):
        without_waiting(lambda: writer.searcher.recommend(UserContext(["a"]), ListOptions()))
    writer.index.lock.release_write()
    assert writer.index.stats.clicks == len(L)
    without_waiting(lambda: writer.learn_each([Event("s9", "a", 0)]))
    assert writer.index.stats.clicks == len(L) + 1


def test_another_model_on_the_same_index_follows_learning():
    model = nextclick.fit(L, "cknn")
    model.recommend(["a"])
    other = model._writer.searcher_for(nextclick.Popular())
    for session in "uvwx":
        model.learn_click(session, "new")
    assert other.recommend(UserContext(), nextclick.ListOptions(n=1)).items == ["new"]
    assert model.recommend([], 1).items == ["new"]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_gives_the_same_lists_and_is_independent(blend, clone):
    twin, before = clone(blend), blend.recommend([1, 2], explain=True)
    assert twin.recommend([1, 2], explain=True) == before
    twin.learn_click("s", 2)
    twin.set_item(before.items[0], available=False)
    assert blend.recommend([1, 2], explain=True) == before != twin.recommend([1, 2], explain=True)
