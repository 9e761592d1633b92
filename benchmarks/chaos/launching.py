"""What a process of the fleet runs. Each is forked from one that has this module loaded, so that
a restart costs a fraction of a second and the faults can come quickly.
"""

import importlib
import os
import pkgutil
import socket
import sys
from pathlib import Path

from flask.cli import ScriptInfo
from gunicorn.app import wsgiapp
from sqlalchemy.orm import configure_mappers

import envoy_flask.blueprints
from benchmarks.chaos.app import create_app
from envoy_flask.cli import commands
from envoy_flask.usage import charging

_SLOW_TO_IMPORT = [
    "celery.apps.worker",
    "celery.worker.consumer",
    "envoy_flask.jobs.scaled.bus",
    "envoy_flask.jobs.scaled.runner",
    "gunicorn.workers.gthread",
    "kombu.transport.redis",
    "psycopg",
    "sqlalchemy.dialects.postgresql",
]


def run(env: dict[str, str], log: Path, listener: socket.socket | None) -> None:
    """gunicorn with one worker on `listener`, or without one `envoy-flask worker`."""
    os.setsid()
    os.environ.update(env)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if listener is None:
        commands.main(["worker"], obj=ScriptInfo(create_app=create_app))
    else:
        config = ["--config", "python:envoy_flask.gunicorn_config"]
        bind = ["--bind", f"fd://{listener.detach()}"]
        sys.argv = ["gunicorn", *config, *bind, "benchmarks.chaos.app:create_app()"]
        wsgiapp.run()


_blueprints = pkgutil.iter_modules(envoy_flask.blueprints.__path__, "envoy_flask.blueprints.")
for _name in [*_SLOW_TO_IMPORT, *(found.name for found in _blueprints)]:
    importlib.import_module(_name)
commands.list_commands(None)  # type: ignore[arg-type]
configure_mappers()
charging.warm_up()
