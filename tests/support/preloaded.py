"""Importing this does the slow part of starting Envoy, once for all the forks of a run."""

import gc
import importlib
import tempfile

_MODULES = [
    "anthropic",
    "flask_migrate",
    "gunicorn.app.wsgiapp",
    "gunicorn.workers.gthread",
    "envoy_flask.app",
    "envoy_flask.serving",
    "envoy_flask.standalone.pages",
]


def _build_an_app():
    from envoy_flask.db import schema
    from envoy_flask.usage import charging
    from tests.support import compiled
    from tests.support.host import Site

    compiled.share_between_apps()
    charging.warm_up()
    schema.metadata()
    with tempfile.TemporaryDirectory() as folder:
        config = {"ENVOY_DATA_DIR": folder, "ENVOY_PLUGINS": []}
        site = Site(f"sqlite:///{folder}/envoy.db", config)
        for name in site.app.jinja_env.list_templates(extensions=["html"]):
            site.app.jinja_env.get_template(name)
        site.close()


gc.set_threshold(50_000)
for module in _MODULES:
    importlib.import_module(module)
_build_an_app()
gc.collect()
gc.freeze()
