"""Add single sign-on, agents that connect by URL, and the ledger's seal."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
