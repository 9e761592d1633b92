"""Keeping Envoy's tables out of a host's `flask db migrate`, which would drop them."""

from typing import Any

from flask import Flask, appcontext_pushed


def hide_tables_from_host_migrations(app: Flask) -> None:
    # Flask-Migrate may be set up after Envoy, but always before its commands get an app context.
    appcontext_pushed.connect(_chain_filter, app)
    _chain_filter(app)


def _chain_filter(app: Flask, **_: object) -> None:
    arguments = getattr(app.extensions.get("migrate"), "configure_args", None)
    if arguments is not None and not isinstance(arguments.get("include_name"), _WithoutEnvoy):
        arguments["include_name"] = _WithoutEnvoy(app, arguments.get("include_name"))


class _WithoutEnvoy:
    """An Alembic `include_name` filter that asks the host's own about every other name."""

    def __init__(self, app: Flask, hosts_filter: Any) -> None:
        self._app = app
        self._hosts_filter = hosts_filter

    def __call__(self, name: str | None, kind: str, parents: Any) -> bool:
        # A host's own table may begin with envoy_ too.
        hosts_tables = self._app.extensions["envoy"].db.metadata.tables
        if kind == "table" and name and name.startswith("envoy_") and name not in hosts_tables:
            return False
        return self._hosts_filter is None or bool(self._hosts_filter(name, kind, parents))
