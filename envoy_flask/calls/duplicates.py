"""Refusing a write that a chat's model asks for again, before it has heard how the first ended."""

import re
from typing import Any

from sqlalchemy import select

from envoy_flask.db.tables.call import Call
from envoy_flask.db.transactions import Transaction
from envoy_flask.providers.http.reply import json_object
from envoy_flask.tools.gate_values import Deny

_DECIMAL = re.compile(r"-?\d+\.\d+")


def refusal(tx: Transaction, new: Call) -> Deny | None:
    if not tx.caller.meanwhile or new.access != "write" or new.arguments is None:
        return None
    earlier = select(Call).where(
        tx.caller.its_calls,
        Call.tool == new.tool,
        Call.has_status("pending", "queued", "running", "ok", "unknown"),
    )
    for call in tx.session.scalars(earlier):
        if call.followup.is_detached and _is_same(call, new) and not _has_heard(call, new):
            where = "has just ended" if call.is_settled else "already waits"
            return Deny(f"The same call {where}, so no second one was made.", "duplicate")
    return None


def _has_heard(call: Call, new: Call) -> bool:
    """It may have ended while the model was writing the new one."""
    notes = call.followup.later_notes
    return any(note.kind == "outcome" and note.after < (new.message_id or 0) for note in notes)


def _is_same(call: Call, new: Call) -> bool:
    """As it would run, or as it was asked for: the model does not know of an approver's edit."""
    asked = [_plain(json_object(each.asked_arguments)) for each in (call, new)]
    is_asked_alike = asked[0] is not None and asked[0] == asked[1]
    return is_asked_alike or bool(_plain(call.arguments) == _plain(new.arguments))


def _plain(value: Any) -> Any:
    """A decimal is stored as text, in which "90.00" is not "90"."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        return value.rstrip("0").removesuffix(".")
    return value
