"""The processes that share the database, each as it last reported itself."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from envoy_flask.db.tables.base import Base, Clock


class Process(Base):
    __tablename__ = "envoy_process"

    id: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    """`embedded`, or scaled out `web` or `worker`."""
    machine: Mapped[str]
    pid: Mapped[int]
    key_proof: Mapped[str]
    """Its id, encrypted with its secret key. A process that can decrypt it has the same key."""
    alive_until: Mapped[datetime]
    troubles: Mapped[dict[str, Any] | None]
    """As `Runner.troubles` gives them."""

    def __str__(self) -> str:
        return f"the {self.role} process {self.pid} on {self.machine}"


def living(session: Session) -> Sequence[Process]:
    alive = select(Process).where(Process.alive_until > Clock())
    return session.scalars(alive.order_by(Process.machine, Process.pid)).all()


def overdue_tools(processes: Sequence[Process]) -> Counter[str]:
    """How many threads each tool still holds after a timeout."""
    return sum((Counter((each.troubles or {}).get("overdue")) for each in processes), Counter())
