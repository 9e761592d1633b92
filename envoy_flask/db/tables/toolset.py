"""An owner's own toolsets, and its admins' rules on tools. Both name tools, installed or not."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, Json, flag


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
    """Binds its tools in every toolset of the owner."""

    __tablename__ = "envoy_tool_rule"

    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    tools: Mapped[list[str]] = mapped_column(default=list, server_default="[]")
    """Empty for the one tool that has its key as a name."""
    when: Mapped[list[dict[str, Any]]] = mapped_column(
        "conditions", default=list, server_default="[]"
    )
    consent: Mapped[str | None]
    """`always`, or None to leave it to the tool."""
    approver: Mapped[str | list[str] | None] = mapped_column(Json)
    deny: Mapped[bool] = flag()
    message: Mapped[str] = mapped_column(default="")
    watch: Mapped[bool] = flag()
    roles: Mapped[list[str]] = mapped_column(default=list)
    untrusted: Mapped[bool] = flag()
    sends: Mapped[bool] = flag()
