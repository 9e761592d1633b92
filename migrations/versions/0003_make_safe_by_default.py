"""Make Envoy safe by default."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _switch_protections_on()
    _tie_calls_to_tokens()
    _empty_agents_shared_state()
    _note_how_grants_were_given()
    _note_who_triggers_a_run()
    _settle_what_vouches()
    _distrust_page_contexts()
    _note_whose_words_a_copy_holds()
    _give_the_configuration_a_revision()


def _give_the_configuration_a_revision() -> None:
    table = op.create_table(
        "envoy_config_revision",
        sa.Column("revision", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("revision", name="pk_envoy_config_revision"),
    )
    op.execute(table.insert().values(revision="first"))


def _switch_protections_on() -> None:
    """A stored False does not tell an admin's choice from the earlier default."""
    names = ("two_people", "untrusted_attachments", "untrusted_web_search")
    preferences = sa.table("envoy_preferences", *(sa.column(name, sa.Boolean) for name in names))
    op.execute(preferences.update().values(dict.fromkeys(names, True)))


def _note_who_triggers_a_run() -> None:
    op.add_column("envoy_chat", sa.Column("triggered_by", sa.Text(), nullable=True))


def _settle_what_vouches() -> None:
    """Nothing says who chose a marked chat's state, so assume that outsiders did."""
    is_off = sa.Column("search_is_off", sa.Boolean, server_default=sa.false(), nullable=False)
    op.add_column("envoy_chat", is_off)
    op.add_column("envoy_chat", sa.Column("steered_plugins", sa.Text))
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


def _note_whose_words_a_copy_holds() -> None:
    """A copied message has the time, turn and step of its original, if that still exists."""
    op.add_column("envoy_chat", sa.Column("titled_by", sa.Text(), nullable=True))
    op.add_column("envoy_message", sa.Column("copied_from", sa.Text(), nullable=True))
    alike = ("created_at", "turn", "step")
    chats = sa.table("envoy_chat", *map(sa.column, ("id", "user_id", "title", "titled_by")))
    messages = sa.table(
        "envoy_message",
        *map(sa.column, ("id", "chat_id", "copied_from", *alike)),
        sa.column("is_copy", sa.Boolean),
    )
    copy, original = messages.alias(), messages.alias()
    pairs = (
        sa.select(copy.c.id, copy.c.chat_id, chats.c.user_id, chats.c.title)
        .join_from(copy, original, sa.and_(*(copy.c[name] == original.c[name] for name in alike)))
        .join(chats, chats.c.id == original.c.chat_id)
        .where(copy.c.is_copy, ~original.c.is_copy)
    )
    for message_id, chat_id, author, title in op.get_bind().execute(pairs).all():
        op.execute(messages.update().filter_by(id=message_id).values(copied_from=author))
        op.execute(chats.update().filter_by(id=chat_id, title=title).values(titled_by=author))


def _tie_calls_to_tokens() -> None:
    op.add_column("envoy_call", sa.Column("token_id", sa.Text))
    op.execute(
        "UPDATE envoy_call SET token_id = "
        "(SELECT token_id FROM envoy_direct_caller AS caller WHERE caller.id = direct_id) "
        "WHERE direct_id IS NOT NULL"
    )


def _empty_agents_shared_state() -> None:
    """Nothing says which of an agent's conversations it came from."""
    op.execute("UPDATE envoy_direct_caller SET plugin_state = '{}' WHERE token_id IS NOT NULL")


def _note_how_grants_were_given() -> None:
    """Any earlier one may be the host's choice. Without `can_decide` the flag has no effect."""
    named = sa.Column("named_by_host", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("envoy_grant", named)
    op.execute(sa.table("envoy_grant", sa.column(named.name)).update().values({named.name: True}))
