"""Importing this builds the app that a fleet's processes are forked with, as `--preload` would.

A restart then costs a fraction of a second, so the faults meet processes that are at work.
"""

import gc
import importlib

from sqlalchemy.orm import configure_mappers

from benchmarks.chaos.app import create_app
from envoy_flask.cli import commands
from envoy_flask.db import schema
from envoy_flask.usage import charging

_SLOW_TO_IMPORT = [
    "celery.apps.worker",
    "celery.worker.consumer",
    "gunicorn.workers.gthread",
    "kombu.transport.redis",
]

for _name in _SLOW_TO_IMPORT:
    importlib.import_module(_name)
commands.list_commands(None)  # type: ignore[arg-type]
configure_mappers()
charging.warm_up()
schema.metadata()
app = create_app()
gc.collect()
gc.freeze()
