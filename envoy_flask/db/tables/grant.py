"""Standing approvals. Amounts are decimals kept as text, which SQLite would otherwise round."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import Index, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base, Clock, flag, new_id
from envoy_flask.person import Person
from envoy_flask.text import field_name
from envoy_flask.tools.gate_values import REQUESTER


class Grant(Base):
    __tablename__ = "envoy_grant"
    __table_args__ = (Index(None, "owner", "user_id", "tool", "ends_at"),)

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    owner: Mapped[str]
    tool: Mapped[str]
    plugin: Mapped[str]
    user_id: Mapped[str]
    """The requester whose calls it covers."""
    user_name: Mapped[str]
    caller_id: Mapped[str | None]
    """The one chat, or other caller, that it covers. None for all of the requester's."""
    giver_id: Mapped[str]
    giver_name: Mapped[str]
    roles: Mapped[list[str]]
    """Those that the giver approved for, or `REQUESTER`."""
    named_by_host: Mapped[bool] = flag()
    """The giver answered for one of them only because the host's `can_decide` said so."""

    argument: Mapped[str | None]
    """The argument that `each` and `total` limit."""
    calls: Mapped[int | None]
    each: Mapped[str | None]
    total: Mapped[str | None]
    calls_used: Mapped[int] = mapped_column(default=0)
    total_used: Mapped[str] = mapped_column(default="0")

    created_at: Mapped[datetime]
    ends_at: Mapped[datetime]
    ended: Mapped[str | None]
    """`revoked`, or `role_lost`, where it ended early."""

    @property
    def calls_left(self) -> int | None:
        return None if self.calls is None else self.calls - self.calls_used

    @property
    def total_left(self) -> Decimal | None:
        return None if self.total is None else Decimal(self.total) - Decimal(self.total_used)

    def has_lapsed(self, giver: Person | None, host_decides: bool) -> bool:
        """Whether the giver has since lost a role that the grant was given under."""
        if giver is None:
            return True
        if self.named_by_host and host_decides:
            # The host is asked about each call instead.
            return False
        return giver.owner != self.owner or not {REQUESTER, *giver.roles}.issuperset(self.roles)

    def state(self, now: datetime) -> str:
        """`active`, `expired`, `used_up`, or why it `ended`."""
        if self.ended or self.ends_at <= now:
            return self.ended or "expired"
        return "used_up" if 0 in (self.calls_left, self.total_left) else "active"

    @property
    def bounds(self) -> str:
        parts = [
            self.each and f"{field_name(self.argument or '')} up to {Decimal(self.each):,f} each",
            self.total and f"{Decimal(self.total):,f} in all",
            self.calls and f"at most {self.calls:,} call{'s' * (self.calls != 1)}",
            f"until {self.ends_at:%Y-%m-%d %H:%M} UTC",
        ]
        return ", ".join(part for part in parts if isinstance(part, str))


IN_FORCE = Grant.ended.is_(None) & (Grant.ends_at > Clock())


def lapsed_grants(
    session: Session, giver_id: str, giver: Person | None, *, host_decides: bool = False
) -> list[Grant]:
    given = session.scalars(select(Grant).where(IN_FORCE, Grant.giver_id == giver_id))
    return [grant for grant in given if grant.has_lapsed(giver, host_decides)]


def end_lapsed(session: Session, grants: list[Grant]) -> None:
    """For good: they stay ended if the role comes back."""
    if grants:
        still_open = update(Grant).where(Grant.id.in_(grant.id for grant in grants), IN_FORCE)
        session.execute(still_open.values(ended="role_lost"))
