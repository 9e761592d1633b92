"""Ledger entries and records of calls as JSON, JSON Lines and CSV, with the same fields."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from envoy_flask.audit.call_records import CallRecord
from envoy_flask.audit.ledger import Entry
from envoy_flask.text import storable
from envoy_flask.tools.gate_values import Grounds


class MatchJson(BaseModel):
    rule: str
    effect: str = Field(description="`denied` or `asked`.")
    watch: bool = Field(description="The rule only watched, so it did not have its effect.")
    message: str
    values: dict[str, str] = Field(description="Each field that the rule read.")


class EntryJson(BaseModel):
    at: str
    chat: str
    call: str
    user: str = Field(description="The name of who asked.")
    user_id: str | None = Field(description="Null for a visitor.")
    tool: str
    event: str
    status: str = Field(description="The call's, after this event.")
    actor: str | None = Field(description="The name of who did it; null for the model or Envoy.")
    actor_id: str | None
    role: str | None
    rule: str | None
    arguments: dict[str, Any] = Field(description="After this event, with secrets masked.")
    reason: str | None
    waited_seconds: float | None
    preview: list[dict[str, Any]] | None = Field(description="As it was shown.")
    grant: str | None
    via: str | None = Field(description="The agent or automation that asked for the user.")
    mark: str | None = Field(description="The outsiders' text that the caller had read.")
    sources: dict[str, str] | None
    facts: dict[str, Any] | None = Field(description="What the tool looked up, masked.")
    matches: list[MatchJson] | None = Field(description="The admins' rules that the call met.")
    totals: list[str] | None = Field(description="Where each total stood before the call.")
    undoes: str | None = Field(description="The id of the call that this one takes back.")


class NoteJson(BaseModel):
    at: str
    actor: str
    note: str | None = Field(description="Null once its author or the requester is forgotten.")


class CallRecordJson(BaseModel):
    asked_at: str
    at: str = Field(description="Of its latest entry.")
    chat: str
    call: str
    user: str
    user_id: str | None
    tool: str
    arguments: dict[str, Any] = Field(description="The final ones, with secrets masked.")
    edited: bool
    preview: list[dict[str, Any]] | None
    approved_by: list[str]
    approver_ids: list[str]
    grant: str | None
    status: str
    ended_by: str | None = Field(description="The name of who declined or stopped it.")
    reason: str | None
    resolution: str | None = Field(description="What became of an unknown call.")
    via: str | None = Field(description="The agent or automation that asked for the user.")
    mark: str | None = Field(description="The outsiders' text that the caller had read.")
    sources: dict[str, str] | None
    facts: dict[str, Any] | None = Field(description="What the tool looked up, masked.")
    matches: list[MatchJson] | None = Field(description="The admins' rules that the call met.")
    totals: list[str] | None = Field(description="Where each total stood before the call.")
    notes: list[NoteJson] | None
    undoes: str | None = Field(description="The id of the call that this one takes back.")


ENTRY_FIELDS, CALL_FIELDS = tuple(EntryJson.model_fields), tuple(CallRecordJson.model_fields)
_RENAMED = {
    "chat": "chat_id",
    "call": "call_id",
    "grant": "grant_id",
    "user": "user_name",
    "actor": "actor_name",
}
_NO_GROUNDS = dict.fromkeys(("facts", "matches", "totals"))
_COLUMNS = {name: _RENAMED.get(name, name) for name in ENTRY_FIELDS if name not in _NO_GROUNDS}
Rows = Iterable[list[dict[str, Any]]]

# What makes a spreadsheet read a cell as a formula, with the full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[=+\-@＝＋－＠]")


def as_json(entry: Entry) -> dict[str, Any]:
    row = entry._mapping
    fields = {name: row[column] for name, column in _COLUMNS.items()}
    fields["at"] = fields["at"].isoformat(timespec="milliseconds")
    fields |= _grounds_as_json(entry.grounds)
    return {name: fields[name] for name in ENTRY_FIELDS}


def _grounds_as_json(grounds: Grounds | None) -> dict[str, Any]:
    if grounds is None:
        return _NO_GROUNDS
    matches = [
        {
            "rule": match.key,
            "effect": match.effect,
            "watch": match.watch,
            "message": match.message,
            "values": match.values or {},
        }
        for match in grounds.matches
    ]
    totals = list(grounds.totals)
    return {"facts": grounds.facts, "matches": matches or None, "totals": totals or None}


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
        "notes": [_note_as_json(entry) for entry in record.notes] or None,
        **_grounds_as_json(record.grounds),
    }
    return {name: fields[name] for name in CALL_FIELDS}


def _note_as_json(entry: Entry) -> dict[str, Any]:
    return {"at": as_json(entry)["at"], "actor": entry.actor_name, "note": entry.reason}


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
