"""What a row must have for calls to belong to it. A chat is one such row."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

from sqlalchemy import BindParameter, ColumnElement

from envoy_flask.person import Person
from envoy_flask.tools.gate_values import CallerKind

TextOrParameter = str | BindParameter[str]
HEIR_PREFIX = "direct-of."
"""With a deleted chat's id, that of the direct caller which holds its `unknown` calls."""


def known_as(caller_id: str) -> str:
    """The id that the ledger, events and tools use. A deleted chat's calls keep the chat's id."""
    return caller_id.removeprefix(HEIR_PREFIX)


def family_of(caller_id: str) -> str:
    """The part of its id that a direct caller shares with its conversations."""
    return caller_id.partition(".")[0]


class Caller(Protocol):
    id: str
    owner: str
    user_id: str | None
    user_name: str
    toolset: str | None
    mark: str | None
    plugin_state: dict[str, Any]
    revision: int
    changed_at: datetime

    @property
    def kind(self) -> CallerKind: ...
    @property
    def origin(self) -> str: ...
    @property
    def via(self) -> str | None: ...
    @property
    def triggered_by(self) -> str | None: ...
    @property
    def visitor_id(self) -> str | None: ...
    @property
    def token_id(self) -> str | None: ...
    @property
    def assistant(self) -> str | None: ...
    @property
    def prompt_version_ids(self) -> Sequence[int]: ...
    @property
    def trace(self) -> str | None: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def stopping(self) -> bool: ...
    @property
    def meanwhile(self) -> str | None: ...

    @property
    def keeps_state(self) -> bool: ...

    @property
    def is_attended(self) -> bool:
        """Whether a person is there to connect an account or to answer a question."""

    @staticmethod
    def calls_of(owner: TextOrParameter, family: TextOrParameter) -> ColumnElement[bool]:
        """`its_calls` for any caller of this kind."""

    @property
    def its_calls(self) -> ColumnElement[bool]: ...

    @property
    def call_columns(self) -> dict[str, Any]:
        """What each of its calls copies from it."""

    def belongs_to(self, person: Person) -> bool: ...
