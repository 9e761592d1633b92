"""What operators have decided about plugins, for the whole installation."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class PluginSwitch(Base):
    """A plugin without a row is on for everyone."""

    __tablename__ = "envoy_plugin_switch"

    plugin: Mapped[str] = mapped_column(primary_key=True)
    on: Mapped[bool] = mapped_column("is_on")
    exceptions: Mapped[list[str]] = mapped_column(default=list)
    """The owners for whom the opposite holds."""

    def is_on_for(self, owner: str | None) -> bool:
        """With no owner: whether it is on for anyone."""
        if owner is None:
            return self.on or bool(self.exceptions)
        return self.on != (owner in self.exceptions)


class NameChoice(Base):
    """The plugin that keeps a name which several claim."""

    __tablename__ = "envoy_name_choice"

    name: Mapped[str] = mapped_column(primary_key=True)
    plugin: Mapped[str]


class KnownTool(Base):
    """A tool of an outside server, as it was first met or last accepted."""

    __tablename__ = "envoy_known_tool"

    name: Mapped[str] = mapped_column(primary_key=True)
    server: Mapped[str]
    digest: Mapped[str]
    definition: Mapped[dict[str, Any]]
