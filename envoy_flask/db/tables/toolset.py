"""An owner's own toolsets, and its admins' rules on tools. Both name tools, installed or not."""

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, flag


class SavedToolset(Base):
    """Takes the place of a plugin's toolset that has the same key."""

    __tablename__ = "envoy_toolset"

    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    description: Mapped[str] = mapped_column(default="")
    tools: Mapped[list[str]] = mapped_column(default=list)
    include: Mapped[list[str]] = mapped_column(default=list)
    roles: Mapped[list[str]] = mapped_column(default=list)


class ToolRule(Base):
    """Binds the tool in every toolset of the owner."""

    __tablename__ = "envoy_tool_rule"

    owner: Mapped[str] = mapped_column(primary_key=True)
    tool: Mapped[str] = mapped_column(primary_key=True)
    consent: Mapped[str | None]
    """`always`, or None to leave it to the tool."""
    roles: Mapped[list[str]] = mapped_column(default=list)
    approver: Mapped[str | None]
    untrusted: Mapped[bool] = flag()
    sends: Mapped[bool] = flag()
