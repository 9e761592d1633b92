"""Make Envoy safe by default."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _switch_protections_on()
    _note_who_triggers_a_run()


def _switch_protections_on() -> None:
    """A stored False does not tell an admin's choice from the earlier default."""
    names = ("two_people", "untrusted_attachments", "untrusted_web_search")
    preferences = sa.table("envoy_preferences", *(sa.column(name, sa.Boolean) for name in names))
    op.execute(preferences.update().values(dict.fromkeys(names, True)))


def _note_who_triggers_a_run() -> None:
    for table in ("envoy_chat", "envoy_call"):
        op.add_column(table, sa.Column("triggered_by", sa.Text(), nullable=True))
