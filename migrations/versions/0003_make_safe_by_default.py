"""Make Envoy safe by default."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _switch_protections_on()
    _note_who_triggers_a_run()
    _settle_what_vouches()
    _distrust_page_contexts()


def _switch_protections_on() -> None:
    """A stored False does not tell an admin's choice from the earlier default."""
    names = ("two_people", "untrusted_attachments", "untrusted_web_search")
    preferences = sa.table("envoy_preferences", *(sa.column(name, sa.Boolean) for name in names))
    op.execute(preferences.update().values(dict.fromkeys(names, True)))


def _note_who_triggers_a_run() -> None:
    for table in ("envoy_chat", "envoy_call"):
        op.add_column(table, sa.Column("triggered_by", sa.Text(), nullable=True))


def _settle_what_vouches() -> None:
    """Nothing says who steered a marked chat's earlier calls, so assume that outsiders did."""
    for table, name in [
        ("envoy_call", "vouched"),
        ("envoy_call", "steered"),
        ("envoy_chat", "search_is_off"),
    ]:
        op.add_column(table, sa.Column(name, sa.Boolean, server_default=sa.false(), nullable=False))
    op.add_column("envoy_chat", sa.Column("steered_plugins", sa.Text))
    calls = sa.table("envoy_call", sa.column("mark"), sa.column("steered", sa.Boolean))
    op.execute(calls.update().where(calls.c.mark.is_not(None)).values(steered=True))
    chats = sa.table(
        "envoy_chat", *map(sa.column, ("id", "mark", "plugin_state", "steered_plugins"))
    )
    marked = sa.select(chats.c.id, chats.c.plugin_state).where(chats.c.mark.is_not(None))
    for chat_id, state in op.get_bind().execute(marked).all():
        if plugins := list(json.loads(state)):
            named = chats.update().where(chats.c.id == chat_id)
            op.execute(named.values(steered_plugins=json.dumps(plugins)))


def _distrust_page_contexts() -> None:
    messages = sa.table("envoy_message", sa.column("context"), sa.column("context_kind"))
    trusted = sa.and_(messages.c.context != "", messages.c.context_kind.is_(None))
    op.execute(messages.update().where(trusted).values(context_kind="untrusted"))
