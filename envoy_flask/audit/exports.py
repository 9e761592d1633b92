"""Ledger entries and records of calls as JSON and JSON Lines. CSV has the same fields."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, Field

from envoy_flask.audit.call_records import CallRecord
from envoy_flask.audit.entries import Entry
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
_NO_GROUNDS = dict.fromkeys(("facts", "matches", "totals"))
Rows = Iterable[list[dict[str, Any]]]


def as_json(entry: Entry) -> dict[str, Any]:
    """In the order of `ENTRY_FIELDS`."""
    return {
        "at": _time_of(entry),
        "chat": entry.chat_id,
        "call": entry.call_id,
        "user": entry.user_name,
        "user_id": entry.user_id,
        "tool": entry.tool,
        "event": entry.event,
        "status": entry.status,
        "actor": entry.actor_name,
        "actor_id": entry.actor_id,
        "role": entry.role,
        "rule": entry.rule,
        "arguments": entry.arguments,
        "reason": entry.reason,
        "waited_seconds": entry.waited_seconds,
        "preview": entry.preview,
        "grant": entry.grant_id,
        "via": entry.via,
        "mark": entry.mark,
        "sources": entry.sources,
        **_grounds_as_json(entry.grounds),
        "undoes": entry.undoes,
    }


def _time_of(entry: Entry) -> str:
    return entry.at.isoformat(timespec="milliseconds")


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
        "asked_at": _time_of(record.entries[0]),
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
    return {"at": _time_of(entry), "actor": entry.actor_name, "note": entry.reason}


def json_lines(batches: Rows) -> Iterator[str]:
    for batch in batches:
        yield "".join(json.dumps(row) + "\n" for row in batch)
