"""What a row must have for calls to belong to it. A chat is one such row."""

from datetime import datetime
from typing import Any, Protocol

from sqlalchemy import ColumnElement

from envoy_flask.person import Person


class Caller(Protocol):
    id: str
    owner: str
    user_id: str | None
    visitor_id: str | None
    user_name: str
    origin: str
    toolset: str | None
    assistant: str | None
    read_only: bool
    stopping: bool
    plugin_state: dict[str, Any]
    revision: int
    changed_at: datetime

    @property
    def its_calls(self) -> ColumnElement[bool]: ...

    @property
    def call_columns(self) -> dict[str, Any]:
        """What each of its calls copies from it."""

    def belongs_to(self, person: Person) -> bool: ...
