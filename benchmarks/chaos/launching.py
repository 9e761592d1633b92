"""What a process of the fleet runs."""

import os
import socket
import sys
from pathlib import Path

from flask.cli import ScriptInfo
from gunicorn.app import wsgiapp

from envoy_flask.cli import commands

PRELOADED = "benchmarks.chaos.preloaded"


def run(log: Path, listener: socket.socket | None) -> None:
    """gunicorn with one worker on `listener`, or without one `envoy-flask worker`."""
    os.setsid()
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if listener is None:
        commands.main(["worker"], obj=ScriptInfo(f"{PRELOADED}:app"))
    else:
        config = ["--config", "python:envoy_flask.gunicorn_config"]
        bind = ["--bind", f"fd://{listener.detach()}"]
        sys.argv = ["gunicorn", *config, *bind, f"{PRELOADED}:app"]
        wsgiapp.run()
