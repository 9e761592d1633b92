"""Alembic's entry point: for `envoy-flask upgrade`, and for `flask db` in the standalone app."""

from typing import Any, Literal

from alembic import context
from flask import current_app
from sqlalchemy import Connection, TypeDecorator

from envoy_flask.db.schema import VERSION_TABLE, metadata


def is_envoys(name: str | None, kind: str, _: object) -> bool:
    return kind != "table" or (name or "").startswith("envoy_")


def render_plain_type(kind: str, item: Any, _: object) -> str | Literal[False]:
    """A migration must not import the models' types, which change while it may not."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


def migrate(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata(),
        version_table=VERSION_TABLE,
        render_as_batch=True,
        include_name=is_envoys,
        render_item=render_plain_type,
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with current_app.extensions["envoy"].store.write() as session:
        migrate(session.connection())
