"""Providers and models that an operator set up in the UI. They belong to the installation."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, new_id


class StoredProvider(Base):
    __tablename__ = "envoy_provider"

    key: Mapped[str] = mapped_column(primary_key=True)
    preset: Mapped[str]
    protocol: Mapped[str]
    label: Mapped[str]
    base_url: Mapped[str]
    sealed_key: Mapped[str | None]
    revision: Mapped[str] = mapped_column(default=new_id, onupdate=new_id)


class StoredModel(Base):
    """A model of a stored provider, or of one from the environment."""

    __tablename__ = "envoy_model"

    provider: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(default="")
    enabled: Mapped[bool] = mapped_column(default=False)
    is_default: Mapped[bool] = mapped_column(default=False)
    edited: Mapped[bool] = mapped_column(default=False)
    """An operator has saved it, so the provider's list no longer changes it."""
    tools: Mapped[bool]
    images: Mapped[bool]
    pdfs: Mapped[bool]
    context_window: Mapped[int | None]
    options: Mapped[dict[str, Any]] = mapped_column(default=dict)
    sealed_headers: Mapped[str | None]
    revision: Mapped[str] = mapped_column(default=new_id, onupdate=new_id)

    @property
    def id(self) -> str:
        return f"{self.provider}:{self.name}"
