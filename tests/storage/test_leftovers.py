"""A backup, a restore or a service that is stopped must leave no hidden folder for good."""

import signal
import subprocess
import sys

import pytest
from samples import L
from traces import files_with

import nextclick
from nextclick.cli import main
from nextclick.data.events import Event
from nextclick.folder.scratch import remove_leftovers, scratch_folder
from nextclick.storage.sqlite import SqliteLog

# The real command, which says when it has copied the log, and then waits to be stopped.
HALTING = """
import signal, sys
from nextclick.cli import main
from nextclick.folder import backup

def halt(*_):
    print(flush=True)
    signal.pause()

backup._settle = halt
main(sys.argv[1:])
"""


@pytest.fixture
def folder(tmp_path):
    nextclick.fit(L, "cknn").save(tmp_path / "model")
    with SqliteLog(tmp_path / "model", write=True) as log:
        log.append([Event("private", "a", 1)])
    (tmp_path / "backups").mkdir()
    return tmp_path / "model"


def hidden(place):
    return list(place.rglob(".nextclick-*"))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("command", ["backup", "restore"])
def test_a_stopped_command_leaves_no_ids(folder, tmp_path, command, stop):
    target = tmp_path / "backups" / "file"
    assert main(["backup", str(folder), str(target)]) == 0
    content, paths = target.read_bytes(), (folder, target)
    arguments = paths if command == "backup" else paths[::-1]
    process = subprocess.Popen(
        [sys.executable, "-c", HALTING, command, *arguments], stdout=subprocess.PIPE
    )
    with process:
        try:
            assert process.stdout.readline()
            remove_leftovers(folder)  # spares one that is running
            assert any("/.nextclick-" in name for name in files_with(["private"], tmp_path))
        finally:
            process.send_signal(stop)
    if stop == signal.SIGKILL:
        assert hidden(tmp_path)
        remove_leftovers(folder)
    assert hidden(tmp_path) == []
    assert list(target.parent.iterdir()) == [target] and target.read_bytes() == content
    assert nextclick.load(folder).session("private") == ["a"]


def test_nothing_else_is_removed(folder, tmp_path):
    (tmp_path / "backups" / "kept").touch()
    (folder / ".nextclick-scratch-a.link").symlink_to(tmp_path / "backups")
    with scratch_folder(tmp_path / "backups", folder):
        pass
    assert [path.name for path in (tmp_path / "backups").iterdir()] == ["kept"]


@pytest.mark.slow
def test_the_next_service_removes_what_a_killed_one_left(folder, tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    command = [sys.executable, "-m", "nextclick", "serve", folder, "--port", "0"]
    for stop, folders_left in ((signal.SIGKILL, 1), (signal.SIGKILL, 1), (signal.SIGTERM, 0)):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
            try:
                assert any(line.startswith("Ready") for line in service.stderr)
                (own,) = hidden(temporary)
                remove_leftovers(temporary)
                assert own.exists()
            finally:
                service.send_signal(stop)
        assert len(hidden(temporary)) == folders_left
