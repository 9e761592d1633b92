"""Index when calls with no chat finish, so that judging a repeat reads only the latest."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    is_direct = sa.text("direct_id IS NOT NULL")
    op.create_index(
        "ix_envoy_call_finished_at",
        "envoy_call",
        ["finished_at"],
        sqlite_where=is_direct,
        postgresql_where=is_direct,
    )
