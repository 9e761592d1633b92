"""Ledger entries and records of calls as JSON, JSON Lines and CSV, with the same fields."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from envoy_flask.audit.call_records import CallRecord
from envoy_flask.audit.ledger import Entry
from envoy_flask.text import storable

_COLUMNS = {
    "at": "at",
    "chat": "chat_id",
    "call": "call_id",
    "user": "user_name",
    "user_id": "user_id",
    "tool": "tool",
    "event": "event",
    "status": "status",
    "actor": "actor_name",
    "actor_id": "actor_id",
    "role": "role",
    "rule": "rule",
    "arguments": "arguments",
    "reason": "reason",
    "waited_seconds": "waited_seconds",
    "preview": "preview",
    "grant": "grant_id",
    "via": "via",
    "mark": "mark",
    "sources": "sources",
}
ENTRY_FIELDS = tuple(_COLUMNS)
CALL_FIELDS = (
    *("asked_at", "at", "chat", "call", "user", "user_id", "tool", "arguments", "edited"),
    *("preview", "approved_by", "approver_ids", "grant", "status", "ended_by", "reason"),
    *("resolution", "via", "mark", "sources"),
)
Rows = Iterable[list[dict[str, Any]]]

# What makes a spreadsheet read a cell as a formula, with the full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")


def as_json(entry: Entry) -> dict[str, Any]:
    row = entry._mapping
    fields = {name: row[column] for name, column in _COLUMNS.items()}
    fields["at"] = fields["at"].isoformat(timespec="milliseconds")
    return fields


def record_as_json(record: CallRecord) -> dict[str, Any]:
    approvals, ending, resolution = record.approvals, record.ending, record.resolution
    fields = as_json(record.last) | {
        "asked_at": as_json(record.entries[0])["at"],
        "edited": any(entry.event == "edited" for entry in record.entries),
        "preview": record.preview,
        "approved_by": [entry.actor_name for entry in approvals],
        "approver_ids": [entry.actor_id for entry in approvals],
        "grant": next((entry.grant_id for entry in approvals if entry.grant_id), None),
        "ended_by": ending and ending.actor_name,
        "reason": ending and ending.reason,
        "resolution": resolution and resolution.reason,
    }
    return {name: fields[name] for name in CALL_FIELDS}


def json_lines(batches: Rows) -> Iterator[str]:
    for batch in batches:
        yield "".join(json.dumps(row) + "\n" for row in batch)


def csv_text(heading: Sequence[str], batches: Iterable[Iterable[Iterable[Any]]]) -> Iterator[str]:
    # Without the byte order mark, Excel does not read it as UTF-8.
    yield "\ufeff" + (_csv([heading], csv.QUOTE_MINIMAL) if heading else "")
    for batch in batches:
        yield _csv(batch, csv.QUOTE_ALL)


def _csv(rows: Iterable[Iterable[Any]], quoting: Any) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=quoting).writerows(map(_cell, row) for row in rows)
    return storable(text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
