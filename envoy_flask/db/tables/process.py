"""The processes that share a PostgreSQL database, each as it last reported itself."""

from collections.abc import Sequence
from datetime import datetime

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
    """Its id, sealed with its secret key: whoever can open it has that key."""
    alive_until: Mapped[datetime]

    def __str__(self) -> str:
        return f"the {self.role} process {self.pid} on {self.machine}"


def living(session: Session) -> Sequence[Process]:
    alive = select(Process).where(Process.alive_until > Clock())
    return session.scalars(alive.order_by(Process.machine, Process.pid)).all()
