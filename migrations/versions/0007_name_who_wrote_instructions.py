"""Keep who wrote the instructions of a copied chat."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("envoy_chat", sa.Column("instructed_by", sa.Text))
