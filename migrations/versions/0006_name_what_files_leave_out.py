"""Keep what was left out of a document's text."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("envoy_attachment", sa.Column("left_out", sa.Text))
