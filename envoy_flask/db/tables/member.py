"""The people whom Envoy has seen, for a host that does not list its users."""

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class Member(Base):
    __tablename__ = "envoy_member"

    owner: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(primary_key=True)
    roles: Mapped[list[str] | None]
    """As last seen, to tell whom it is worth loading."""
