"""Sharing compiled SQL, routes and templates between the apps of a run.

Each test has an app of its own, and compiling all that anew would be most of its time.
"""

from flask import Flask
from jinja2 import BytecodeCache
from werkzeug.routing import Rule

_dialects, _statements, _templates, _rules = {}, {}, {}, {}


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


def share_pages():
    """Between all apps that are made from now on."""
    Flask.url_rule_class = _Rule
    Flask.jinja_options = {"bytecode_cache": _Templates()}


def share_statements(engine):
    # The cache is by dialect, and a dialect is complete only once it has connected.
    if engine.name not in _dialects:
        engine.connect().close()
    engine.dialect = _dialects.setdefault(engine.name, engine.dialect)
    engine.update_execution_options(compiled_cache=_statements)
