"""Importing this does the slow part of starting Envoy, once for all the forks of a run."""

import gc
import tempfile

import anthropic  # noqa: F401
import gunicorn.app.wsgiapp  # noqa: F401

from envoy_flask.db import schema
from envoy_flask.usage import charging
from tests.support import compiled
from tests.support.host import Site

compiled.share_between_apps()
charging.warm_up()
schema.metadata()
with tempfile.TemporaryDirectory() as folder:
    site = Site(f"sqlite:///{folder}/envoy.db", {"ENVOY_DATA_DIR": folder, "ENVOY_PLUGINS": []})
    for name in site.app.jinja_env.list_templates(extensions=["html"]):
        site.app.jinja_env.get_template(name)
    site.close()
gc.collect()
gc.freeze()
