"""Make Envoy safe by default."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _switch_protections_on()


def _switch_protections_on() -> None:
    """A stored False does not tell an admin's choice from the earlier default."""
    names = ("two_people", "untrusted_attachments", "untrusted_web_search")
    preferences = sa.table("envoy_preferences", *(sa.column(name, sa.Boolean) for name in names))
    op.execute(preferences.update().values(dict.fromkeys(names, True)))
