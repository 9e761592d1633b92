"""Ledger entries as JSON, JSON Lines and CSV. All three have the same fields."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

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
}

# What makes a spreadsheet read a cell as a formula, with the full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")


def as_json(entry: Entry) -> dict[str, Any]:
    row = entry._mapping
    fields = {name: row[column] for name, column in _COLUMNS.items()}
    fields["at"] = fields["at"].isoformat(timespec="milliseconds")
    return fields


def json_lines(batches: Iterable[list[Entry]]) -> Iterator[str]:
    for batch in batches:
        yield "".join(json.dumps(as_json(entry)) + "\n" for entry in batch)


def csv_text(batches: Iterable[list[Entry]]) -> Iterator[str]:
    # Without the byte order mark, Excel does not read it as UTF-8.
    yield "\ufeff" + ",".join(_COLUMNS) + "\r\n"
    for batch in batches:
        text = io.StringIO()
        rows = (map(_cell, as_json(entry).values()) for entry in batch)
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
        yield storable(text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
