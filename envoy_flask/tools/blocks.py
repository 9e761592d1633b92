"""Plain-text blocks: what a preview is made of, and what a result may show."""

import hashlib
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any

from envoy_flask.text import head_and_tail, storable
from envoy_flask.tools.masking import redact

MAX_BLOCKS = 50
_TEXT_CHARS = 50_000
_CELL_CHARS = 2000
_SMALLEST_ROW_BYTES = len('[""], ')


@dataclass(frozen=True)
class Diff:
    """A value that the call would change. An approval holds only while both sides stay the same."""

    label: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Note:
    label: str
    text: Any


@dataclass(frozen=True)
class Table:
    """`rows` are mappings, whose keys head the columns, or sequences."""

    rows: Iterable[Mapping[str, Any] | Sequence[Any]]
    _: KW_ONLY
    label: str = ""


@dataclass(frozen=True)
class Link:
    label: str
    url: str


Block = Diff | Note | Table | Link


def stored_blocks(
    blocks: Sequence[Block], secrets: Sequence[str], max_rows: int, *, whole_cells: bool = False
) -> list[dict[str, Any]]:
    """As JSON of bounded size, with secrets masked. Raises `TypeError` for anything but blocks."""
    if not isinstance(blocks, list | tuple) or len(blocks) > MAX_BLOCKS:
        raise TypeError(f"Give a list of at most {MAX_BLOCKS} Diff, Note, Table or Link blocks.")

    def shown(value: Any, limit: int = _TEXT_CHARS) -> str | None:
        text = _as_text(value)
        return text and storable(head_and_tail(redact(text, secrets), limit))

    stored, cell_chars = [], sys.maxsize if whole_cells else _CELL_CHARS
    for block in blocks:
        fields: dict[str, Any]
        match block:
            case Diff():
                fields = {"before": shown(block.before), "after": shown(block.after)}
            case Note():
                fields = {"text": shown(block.text) or ""}
            case Link():
                fields = {"url": shown(block.url, _CELL_CHARS) or ""}
            case Table():
                columns, rows = _grid(list(block.rows))
                fields = {
                    "columns": [shown(column, _CELL_CHARS) for column in columns],
                    "rows": [[shown(cell, cell_chars) for cell in row] for row in rows[:max_rows]],
                    "left_out": max(len(rows) - max_rows, 0),
                }
            case _:
                raise TypeError(f"A {type(block).__name__} is not a Diff, Note, Table or Link.")
        label = shown(block.label, _CELL_CHARS) or ""
        kind = next(cls for cls in (Diff, Note, Table, Link) if isinstance(block, cls))
        stored.append({"type": kind.__name__.lower(), "label": label, **fields})
    return stored


def blocks_within(
    blocks: Sequence[Block], secrets: Sequence[str], limit: int
) -> list[dict[str, Any]]:
    """Tables stay whole if `limit` bytes hold them. Otherwise long cells are cut, and then rows."""
    stored = stored_blocks(blocks, secrets, limit // _SMALLEST_ROW_BYTES, whole_cells=True)
    tables = [block for block in stored if block["type"] == "table"]

    def is_too_large() -> bool:
        return len(json.dumps(stored, ensure_ascii=False).encode()) > limit

    if is_too_large():
        for table in tables:
            table["rows"] = [[short_cell(cell) for cell in row] for row in table["rows"]]
    while is_too_large() and any(table["rows"] for table in tables):
        longest = max(tables, key=lambda table: len(table["rows"]))
        kept = len(longest["rows"]) * 3 // 4
        longest["left_out"] += len(longest["rows"]) - kept
        del longest["rows"][kept:]
    return stored


def short_cell(cell: str | None) -> str | None:
    return cell and head_and_tail(cell, _CELL_CHARS)


def block_from(stored: Mapping[str, Any]) -> Block:
    label = stored["label"]
    match stored["type"]:
        case "diff":
            return Diff(label, stored["before"], stored["after"])
        case "note":
            return Note(label, stored["text"])
        case "link":
            return Link(label, stored["url"])
    columns, rows = stored["columns"], stored["rows"]
    return Table([dict(zip(columns, r, strict=True)) if columns else r for r in rows], label=label)


def digest_of_diffs(blocks: Sequence[Block]) -> str:
    """Of the whole values, so that a change in a part that is cut or masked counts too."""
    diffs = [
        [_as_text(part) for part in (block.label, block.before, block.after)]
        for block in blocks
        if isinstance(block, Diff)
    ]
    return hashlib.sha256(json.dumps(diffs).encode()).hexdigest()


def _grid(rows: list[Any]) -> tuple[list[Any], list[list[Any]]]:
    if any(isinstance(row, str | bytes) for row in rows):
        raise TypeError("A table's row must be a mapping or a list, not text.")
    if not all(isinstance(row, Mapping) for row in rows):
        return [], [list(row) for row in rows]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return columns, [[row.get(column) for column in columns] for row in rows]


def _as_text(value: Any) -> str | None:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, set | frozenset):
        # Its order differs between processes, which would count as a change.
        value = sorted(map(str, value))
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=_as_text)
    return None if value is None else str(value)
