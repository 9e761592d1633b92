"""The fields that an editor offers for a rule on some tools, each with a value from the ledger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.catalog.rule_words import name_of
from envoy_flask.db.past_calls import PARTS, request_in
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.fields import BUILT_IN, comparable, kind_at, kind_of_value, roots_of
from envoy_flask.tools.gate_values import Request
from envoy_flask.tools.masking import MASK

OPEN_KINDS = ("any", "undeclared")
_CALLS_READ, _ITEMS_READ, _MOST_FIELDS, _DEEPEST = 20, 5, 300, 6
_EXAMPLE_CHARS = 40
_TYPES = {"boolean": "yes or no", "any": "any type", "undeclared": "any type"}


@dataclass(frozen=True)
class Offered:
    path: str
    kind: str
    item_kind: str = "any"
    """For a list: the kind of its items."""
    recent: Any = None
    lacking: tuple[str, ...] = ()
    """The tools that have no such field, so that a rule on them all cannot read it."""

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def type(self) -> str:
        return _TYPES.get(self.kind, self.kind)

    @property
    def example(self) -> str:
        values = self.recent if isinstance(self.recent, list) else [self.recent]
        words = (("no", "yes")[each] if isinstance(each, bool) else each for each in values)
        text = ", ".join(str(each) for each in words if not isinstance(each, dict | None))
        return text if len(text) <= _EXAMPLE_CHARS else f"{text[: _EXAMPLE_CHARS - 1]}…"


def offered_fields(session: Session, owner: str, tools: Sequence[Tool]) -> dict[str, Offered]:
    """By path. What a tool does not declare, such as its plugin's state, is known from calls."""
    recent: dict[str, Any] = {}
    for request in _recent_requests(session, owner, tools):
        for path, value in _values_in(request):
            if len(recent) < _MOST_FIELDS:
                recent.setdefault(path, value)
    kinds = [tool.field_kinds for tool in tools] or [BUILT_IN]
    offered = {}
    for path in dict.fromkeys([*(path for each in kinds for path in each), *recent]):
        declared = [kind_at(each, path) for each in kinds]
        kind, value = next(filter(None, declared), None), recent.get(path)
        if kind in OPEN_KINDS and value is not None:
            kind = kind_of_value(comparable(value, "any"))
        if kind in (None, "object") or path.endswith("*") or path in ("args", "facts", "state"):
            continue
        item_kind = next(filter(None, (each.get(f"{path}.*") for each in kinds)), "any")
        if item_kind in OPEN_KINDS and isinstance(value, list):
            item_kind = kind_of_value(comparable(value[0], "any"))
        lacking = tuple(tool.name for tool, has in zip(tools, declared, strict=False) if not has)
        shown = None if kind == "secret" or MASK in str(value) else value
        offered[path] = Offered(path, str(kind), item_kind, shown, lacking)
    return offered


def _recent_requests(session: Session, owner: str, tools: Sequence[Tool]) -> list[Request]:
    """Newest first. Each tool is read apart, so that a busy one does not hide the others."""
    latest = (
        select(*PARTS, LedgerEntry.request)
        .where(LedgerEntry.owner == owner, LedgerEntry.request.is_not(None))
        .order_by(LedgerEntry.at.desc())
        .limit(_CALLS_READ)
    )
    entries = [
        entry
        for tool in tools
        for entry in session.execute(latest.where(LedgerEntry.tool == tool.name))
    ]
    entries.sort(key=lambda entry: entry.at, reverse=True)
    return [request_in(entry, entry.request) for entry in entries]


def _values_in(request: Request) -> Iterator[tuple[str, Any]]:
    for root, value in roots_of(request).items():
        yield from _walk(root, value)


def _walk(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if value in (None, []) or path.count(".") > _DEEPEST:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            if "." not in key:
                yield from _walk(f"{path}.{key}", inner)
        return
    yield path, value
    for item in value[:_ITEMS_READ] if isinstance(value, list) else ():
        yield from _walk(f"{path}.*", item)
