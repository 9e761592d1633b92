"""Sharing compiled SQL, templates and URL builders between the apps of a run.

Each test has an app of its own, and compiling all that anew would be most of its time.
"""

from jinja2 import BytecodeCache
from werkzeug.routing import Rule

_dialects, _statements, _templates, _builders = {}, {}, {}, {}


class _Templates(BytecodeCache):
    def load_bytecode(self, bucket):
        bucket.code = _templates.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        _templates[bucket.key, bucket.checksum] = bucket.code


class _Rule(Rule):
    def _compile_builder(self, append_unknown=True):
        key = (self.rule, repr(self.defaults), append_unknown)
        if key not in _builders:
            _builders[key] = super()._compile_builder(append_unknown)
        return _builders[key]


def share_pages(app):
    """Call before any route is added."""
    app.jinja_options = {"bytecode_cache": _Templates()}
    app.url_rule_class = _Rule


def share_statements(engine):
    # The cache is by dialect, and a dialect is complete only once it has connected.
    if engine.name not in _dialects:
        engine.connect().close()
    engine.dialect = _dialects.setdefault(engine.name, engine.dialect)
    engine.update_execution_options(compiled_cache=_statements)
