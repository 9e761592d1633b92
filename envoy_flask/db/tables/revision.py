"""The revision of the configuration, by which a process knows that its copy is current."""

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base


class ConfigRevision(Base):
    """One row, which the migration made."""

    __tablename__ = "envoy_config_revision"

    revision: Mapped[str] = mapped_column(primary_key=True)
    """Random. After a failover that lost commits, a count could repeat with other rules."""
