"""Add feedback on replies, cases, and their replays."""

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    pass
