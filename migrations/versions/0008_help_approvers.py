"""Let calls be undone, found by a value and noted."""

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    pass
