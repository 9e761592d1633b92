"""Sharing compiled SQL, routes, templates and the search for plugins between the apps of a run.

Each test has an app of its own, and compiling all that anew would be most of its time.
"""

import sys
from importlib.metadata import entry_points

from flask import Flask
from jinja2 import BytecodeCache
from werkzeug.routing import Rule

from envoy_flask.extension import Envoy
from envoy_flask.plugins import registry
from envoy_flask.testing import harness

_dialects, _statements, _templates, _rules, _plugins = {}, {}, {}, {}, {}
_usual_path = []


class _Templates(BytecodeCache):
    def load_bytecode(self, bucket):
        bucket.code = _templates.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        _templates[bucket.key, bucket.checksum] = bucket.code


class _Rule(Rule):
    def compile(self):
        key = (self.rule, repr(self.defaults))
        if key not in _rules:
            before = vars(self) | {"arguments": None}
            super().compile()
            _rules[key] = {k: v for k, v in vars(self).items() if v is not before.get(k)}
        vars(self).update(_rules[key])


def _mount(app, db, **options):
    Envoy(app, db, **options)
    share_statements(app.extensions["envoy"].store.engine)


def _installed(group):
    # A test installs a plugin of its own by adding to the path.
    if sys.path != _usual_path:
        return entry_points(group=group)
    if group not in _plugins:
        _plugins[group] = entry_points(group=group)
    return _plugins[group]


def share_between_apps():
    """All that are made from now on."""
    _usual_path[:] = sys.path
    registry.entry_points = _installed
    harness.Envoy = _mount
    Flask.url_rule_class = _Rule
    Flask.jinja_options = {"bytecode_cache": _Templates()}


def share_statements(engine):
    # The cache is by dialect, and a dialect is complete only once it has connected.
    if engine.name not in _dialects:
        engine.connect().close()
    engine.dialect = _dialects.setdefault(engine.name, engine.dialect)
    engine.update_execution_options(compiled_cache=_statements)
