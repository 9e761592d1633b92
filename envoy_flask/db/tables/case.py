"""Cases: messages to replay on an assistant, with recorded results and what is right."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from envoy_flask.db.tables.base import Base, ExactJson


class Case(Base):
    __tablename__ = "envoy_case"

    owner: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    assistant: Mapped[str]
    messages: Mapped[list[str]]
    results: Mapped[list[dict[str, Any]]] = mapped_column(ExactJson)
    expect: Mapped[dict[str, Any]] = mapped_column(ExactJson)
