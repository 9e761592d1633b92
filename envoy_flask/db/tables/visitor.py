"""What visitors did in the last hour, for their rate limits."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Serial


class VisitorAct(Base):
    __tablename__ = "envoy_visitor_act"

    id: Mapped[Serial]
    kind: Mapped[str]
    """`chat` or `message`."""
    visitor_id: Mapped[str] = mapped_column(index=True)
    network: Mapped[str] = mapped_column(index=True)
    """A keyed digest of the address, never the address itself."""
    at: Mapped[datetime] = mapped_column(index=True)
