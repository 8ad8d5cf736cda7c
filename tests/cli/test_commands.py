import json
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from machine import run, unchecked
from samples import L

import nextclick
from nextclick.cli import main

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, shop):
    monkeypatch.chdir(tmp_path)
    shop.clicks.to_frame().write_csv("clicks.csv")
    shop.items.write_csv("items.csv")
    Path("empty.csv").touch()

    def cli(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in line else out

    return cli


def test_the_command_line_and_the_library_agree(cli):
    assert cli("fit clicks.csv -o model --model cknn --items items.csv --json")["clicks"] == 20_000
    found = nextclick.fit("clicks.csv", "cknn").recommend([1, 2], 5, repeats="allow")
    printed = cli("recommend model 1 2 -n 5 --repeats allow --json")
    assert (printed["items"], printed["scores"]) == (found.items, found.scores)
    assert "Kitchen" not in cli(
        "recommend model 1 --explain --where category=Camping --where price<=30"
    )
    printed = cli("evaluate clicks.csv --model rules --model cknn --no-fill -n 5 --json")["results"]
    assert [r["hr"] for r in printed] == [
        r.hr for r in nextclick.evaluate("clicks.csv", ["rules", "cknn"], n=5, fill=False).results
    ]
    assert cli("tune clicks.csv --model rules --trials 2").splitlines()[-1].startswith("rules")


def test_a_report_states_its_command(cli):
    line = "evaluate clicks.csv --model cknn --report page.html"
    assert f"nextclick {line}" in cli(line)
    assert f"nextclick {line}" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate missing.csv", "does not exist"),
        ("evaluate empty.csv", "is empty"),
        ("evaluate clicks.csv --item sku", "no column 'sku'"),
        ("evaluate clicks.csv --model cknn:k=1", "no key 'k'"),
        ("evaluate clicks.csv -n 0", "n must be from 1"),
        ("evaluate clicks.csv --report clicks.csv", "must end in .html"),
        ("evaluate clicks.csv --repeats never", "skip-last"),
        ("fit clicks.csv -o items.csv", "is a file"),
        ("fit clicks.csv -o items.csv/model --model popular", "Not a directory"),
        ("recommend . 1", "holds no model"),
        ("export . --clicks -o out.csv", "has no logged clicks"),
        ("study coldstart clicks.csv --first 3", "too small"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(cli, line, cause):
    (message,) = cli(line, 2).splitlines()
    assert cause in message


def test_help_and_recommend_import_nothing_that_they_can_do_without(tmp_path):
    nextclick.fit(L).save(tmp_path)
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    assert " numpy\n" not in run("evaluate", "--help", env=timed).stderr
    done = run("recommend", tmp_path, "a", env=timed)
    assert (done.returncode, " polars\n" in done.stderr, " numba\n" in done.stderr) == (
        0,
        False,
        True,
    )


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    L.write_csv(tmp_path / "log.csv")
    locked = os.environ | {"NEXTCLICK_CACHE": str(tmp_path / "log.csv" / "cache")}
    done = run("fit", "log.csv", "-o", "model", "--model", "cknn", cwd=tmp_path, env=locked)
    assert done.returncode == 0
    assert "Compiling" in done.stderr
    assert "NEXTCLICK_CACHE" in done.stderr


def test_installed_copies_run_the_demo(tmp_path):
    """From the folder, and from git. Two wheels with the same files are tried only once."""
    pip, wheels = [sys.executable, "-m", "pip", "--quiet"], {}
    sources = [ROOT, f"git+{ROOT.as_uri()}"] if (ROOT / ".git").exists() else [ROOT]
    for number, source in enumerate(sources):
        folder = tmp_path / str(number)
        subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, source], check=True)
        (wheel,) = folder.glob("*.whl")
        with ZipFile(wheel) as files:
            wheels[frozenset((each.filename, each.CRC) for each in files.infolist())] = wheel
    for wheel in wheels.values():
        site = wheel.with_name("site")
        subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
        env = unchecked(PYTHONPATH=str(site))
        done = run("demo", cwd=tmp_path, env=env, stdin=subprocess.DEVNULL)
        assert "simulated shop" in done.stdout
        assert "visitors opened it" in done.stdout
        assert (site / "nextclick/cli/__pycache__").exists()
        assert (site / "nextclick/serving/console/index.html").exists()
