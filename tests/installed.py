"""Checks Envoy as others get it: `python -m tests.installed [wheel] [sdist] [git]`.

Each is installed with every plugin into a new environment outside the checkout, where `serve` has
to run a chat with an approval. `git` takes what is committed. It needs the package index, so it is
not part of the suite.
"""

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


def install(source, folder):
    uv("venv", "--python", sys.executable, folder / "venv")
    options = ["--python", folder / "venv/bin/python", "--constraints", ROOT / "constraints.txt"]
    uv("pip", "install", *options, *requirements(source, folder))
    return folder / "venv/bin/envoy-flask"


def chat_with_an_approval(program, folder):
    unset = ["PYTHONPATH", "ENVOY_DATA_DIR", "ENVOY_DATABASE_URL", "ENVOY_PLUGINS"]
    env = dict.fromkeys(unset) | {"ENVOY_MODELS": "demo:shop", "ENVOY_SHOP_DEMO_PAUSE": 0}
    server = Server(folder, env=env)
    server.command, server.cwd = [program, "serve", "--port", str(server.port)], folder
    with ExitStack() as stack:
        stack.push(server).start()
        admin = server.first_admin("admin")
        chat = admin.ask("Refund $90 of order 1042", toolset="shop")
        assert calls_of(chat)[-1]["status"] == "pending", chat
        page = admin.get(f"/chats/{chat['id']}").text
        assert "Approve" in page
        assert admin.decide(calls_of(chat)[-1]["id"]).status_code == 200
        assert calls_of(admin.wait(chat["id"], "idle"))[-1]["status"] == "ok"

        # Every page in the navigation, and every script and stylesheet.
        paths = set(re.findall(r'(?:href|src)="(/[^"]*)"', page))
        assert any("envoy.css" in path for path in paths)
        for path in paths:
            assert admin.get(path, follow_redirects=True).status_code == 200, path
        listing = admin.get("/plugins").text
        assert all(plugin.name in listing for plugin in PLUGINS)
        assert "Loading the plugin" not in listing
        assert server.stop() == 0
    assert "Traceback" not in server.log, server.log


if __name__ == "__main__":
    for source in sys.argv[1:] or ["wheel", "sdist", "git"]:
        with tempfile.TemporaryDirectory(prefix="envoy-installed-") as folder:
            chat_with_an_approval(install(source, Path(folder)), Path(folder))
        print(f"{source}: a chat with an approval ran.")
