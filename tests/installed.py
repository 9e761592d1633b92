"""Checks Envoy as others get it: `python -m tests.installed [wheel] [sdist] [git]`.

Each is installed with every plugin into a new environment outside the checkout, where `serve` has
to run a chat with an approval. `git` takes what is committed. It needs the package index, so it is
not part of the suite.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.host import calls_of
from tests.support.servers import ROOT, Server

UV = Path(sys.executable).with_name("uv")
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/pyproject.toml"))


def uv(*arguments):
    subprocess.run([UV, "--quiet", *arguments], check=True)


def requirements(source, folder):
    if source == "git":
        url = f"git+{ROOT.as_uri()}"
        return [url, *(f"{url}#subdirectory=plugins/{plugin.name}" for plugin in PLUGINS)]
    for project in [ROOT, *PLUGINS]:
        uv("build", f"--{source}", "--out-dir", folder / "dist", project)
    return sorted((folder / "dist").glob("envoy*"))


def install(source, folder, python, lowest):
    uv("venv", "--python", python, folder / "venv")
    options = ["--python", folder / "venv/bin/python"]
    if lowest:
        options += ["--resolution", "lowest-direct", f"--requirements={ROOT}/pyproject.toml"]
    else:
        options += ["--constraints", ROOT / "constraints.txt"]
    uv("pip", "install", *options, *requirements(source, folder))
    return folder / "venv/bin/envoy-flask"


def chat_with_an_approval(program, folder):
    unset = ["PYTHONPATH", "ENVOY_DATA_DIR", "ENVOY_DATABASE_URL", "ENVOY_PLUGINS"]
    env = dict.fromkeys(unset) | {"ENVOY_MODELS": "demo:shop", "ENVOY_SHOP_DEMO_PAUSE": 0}
    server = Server(folder, env=env, cold=True)
    server.command, server.cwd = [program, "serve", "--port", str(server.port)], folder
    with ExitStack() as stack:
        stack.push(server).start()
        admin = server.first_admin("admin")
        chat = admin.ask("Refund $90 of order 1042", toolset="shop")
        assert calls_of(chat)[-1]["status"] == "pending", chat
        page = admin.get(f"/chats/{chat['id']}").text
        assert "Approve" in page
        with admin.socket(f"/chats/{chat['id']}/live") as socket:
            assert "Approve" in socket.recv(30)

        # Every page in the navigation, and every script and stylesheet.
        paths = set(re.findall(r'(?:href|src)="(/(?!chats/)[^"]*)"', page))
        assert any("envoy.css" in path for path in paths)
        for path in paths:
            answer = admin.get(path, follow_redirects=True)
            assert answer.status_code == 200, f"{path}: {answer.status_code}\n{server.log}"
        listing = admin.get("/plugins").text
        assert all(plugin.name in listing for plugin in PLUGINS)
        assert "Loading the plugin" not in listing

        assert admin.decide(calls_of(chat)[-1]["id"]).status_code == 200
        assert calls_of(admin.wait(chat["id"], "idle"))[-1]["status"] == "ok"
        assert server.stop() == 0
    assert "Traceback" not in server.log, server.log


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=["wheel", "sdist", "git"])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--lowest", action="store_true", help="use the declared lower bounds")
    asked = parser.parse_args()
    if asked.lowest:
        # The MCP SDK sets higher bounds of its own.
        PLUGINS = [plugin for plugin in PLUGINS if not plugin.name.endswith("mcp")]
    for source in asked.sources:
        with tempfile.TemporaryDirectory(prefix="envoy-installed-") as folder:
            program = install(source, Path(folder), asked.python, asked.lowest)
            chat_with_an_approval(program, Path(folder))
        print(f"{source}: a chat with an approval ran.")
