"""The python and sh blocks of each page run in order, in a folder with a simulated log."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

import pytest
from machine import need
from servers import Server

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, shop, blend):
    shop.clicks.to_frame().write_csv(tmp_path / "clicks.csv")
    shop.clicks.to_frame().write_parquet(tmp_path / "clicks.parquet")
    shop.items.write_csv(tmp_path / "items.csv")
    blend.save(tmp_path / "model")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "SPARK_LOCAL_IP": "127.0.0.1", "no_proxy": "127.0.0.1"}
    script = "\n".join(code for kind, code in blocks(page) if kind == "python")
    shell = [code for kind, code in blocks(page) if kind == "sh"]
    offline = list(takewhile(lambda code: "$URL" not in code, shell))
    commands = "\n".join(shell[len(offline) :])

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]

    with ExitStack() as stack:
        if "from implicit" in script and sys.version_info >= (3, 15):
            pytest.skip("implicit cannot be installed")
        if "SparkSession" in script:
            need("java")
        run(sys.executable, "-c", script)
        run("bash", "-ec", "\n".join(offline))
        if commands:
            need("curl")
            own = tmp_path / "shop"  # a page that fits one goes on to send it the same feed
            server = Server(own if own.exists() else tmp_path / "model")
            stack.callback(server.kill)
            server.http.put("/v1/items/1", json={"link": "/1", "image": "/1.png"})  # for cards
            env["URL"] = server.url
            run("bash", "-ec", commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
