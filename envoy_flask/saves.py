"""The one rule for saving a form: it changes only the fields that this person changed.

A form carries what it showed when it was opened, in the hidden field `opened`. Comparing that with
what was posted gives the same thing as the body of a PUT: the fields to change.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import Any

from envoy_flask import exact_json
from envoy_flask.errors import Conflict, Refusal

Values = Mapping[str, Any]

NEW_SECRET = "a new secret"
_LONG_TEXT = 200
# What the forms call their fields.
_LABELS = {
    "agent_clients": "Only these clients",
    "agents_connect": "Agents may connect by URL",
    "address": "Address",
    "approval_expiry_minutes": "Minutes that a call may wait",
    "approver": "Approving roles",
    "archived": "Archived",
    "assistant": "Assistant",
    "assistants_only": "Start chats only from assistants",
    "base_url": "Address",
    "body": "Text",
    "cache_read": "Cache read price",
    "cache_write": "Cache write price",
    "chat_retention_days": "Days to keep a chat",
    "consent": "The requester confirms",
    "context_window": "Context window",
    "daily_tokens": "Tokens a day",
    "daily_usd": "US dollars a day",
    "deny": "Deny the call",
    "description": "Description",
    "email": "Email",
    "expect": "What is right",
    "headers": "Extra headers",
    "images": "Reads images",
    "include": "Include other toolsets",
    "input": "Input price",
    "is_active": "Active",
    "key": "Key",
    "label": "Label",
    "ledger_retention_days": "Days to keep the ledger",
    "max_output": "Output limit",
    "max_steps": "Steps in a turn",
    "message": "Message",
    "messages": "Messages",
    "model": "Model",
    "monthly_tokens": "Tokens a month",
    "monthly_usd": "US dollars a month",
    "name": "Name",
    "no_streaming": "Ask for whole replies",
    "openers": "Suggested openers",
    "output": "Output price",
    "parameters": "Extra parameters",
    "password": "Password",
    "paused": "Paused",
    "pdfs": "Reads PDFs",
    "prompts": "Prompts",
    "protocol": "Protocol",
    "public": "Open to anonymous visitors",
    "reasoning_effort": "Reasoning effort",
    "results": "Recorded results",
    "roles": "Roles",
    "schedule": "Schedule",
    "sends": "Their arguments leave the company",
    "share": "Roles that may read its runs",
    "state": "Who gets the plugin",
    "temperature": "Temperature",
    "timezone": "Time zone",
    "tool_choice": "Tool choice",
    "tools": "Tools",
    "toolset": "Toolset",
    "topic": "Events",
    "two_people": "Two roles need two people",
    "untrusted": "Their results hold outsiders' text",
    "untrusted_attachments": "Attachments are untrusted",
    "untrusted_web_search": "The provider's web search is untrusted",
    "url": "Address",
    "watch": "Only watch for now",
    "web_search": "Let the provider search the web",
    "when": "Conditions",
}


class Overtaken(Conflict):
    """Two people changed one field. `clashes` has their value and the sender's, by field."""

    def __init__(self, clashes: Mapping[str, tuple[Any, Any]], opened: Values) -> None:
        super().__init__(
            "Someone else changed this while you were editing, so nothing was saved. "
            "The form still has your entries. Save again to replace theirs."
        )
        self.clashes = clashes
        # The sender has now seen these, so the next save may replace them.
        self.opened = {**opened, **{name: theirs for name, (theirs, _) in clashes.items()}}

    @staticmethod
    def label_of(name: str) -> str:
        """A field that is named after a tool or a model keeps that name."""
        return _LABELS.get(name, name)


def changed_fields(
    opened: Values, posted: Values, saved: Values, relies_on: Collection[str] = ()
) -> dict[str, Any]:
    """The posted fields that this person changed. Raises `Overtaken` if another changed one too.

    Read `saved` in the transaction that saves the result. A field in `relies_on` counts as
    changed, as an address does when a key is entered for it.
    """
    changed = {
        name: value
        for name, value in posted.items()
        if name in relies_on or differs(value, opened.get(name))
    }
    clashes = {
        name: (saved.get(name), value)
        for name, value in changed.items()
        if differs(saved.get(name), opened.get(name)) and differs(saved.get(name), value)
    }
    if clashes:
        raise Overtaken(clashes, opened)
    return changed


def differs(one: Any, other: Any) -> bool:
    one, other = _comparable(one), _comparable(other)
    if isinstance(one, list | dict):
        return exact_json.differ(one, other)
    return bool(one != other)


def write_opened(values: Values) -> str:
    return exact_json.dumps({name: _comparable(value) for name, value in values.items()})


def read_opened(form: Mapping[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(form.get("opened", ""), parse_float=exact_json.number))
    except (ValueError, TypeError, RecursionError):
        raise Refusal("This form is out of date, so nothing was saved. Open it again.") from None


def secret_stand_in(sealed: str | None) -> str | None:
    """Tells one encrypted or hashed secret from another, and is safe to show."""
    return sealed and f"stored secret {_digest(sealed)[:8]}"


def _comparable(value: Any) -> Any:
    """Every kind of blank is the same, though 0 is not one. A long text is not posted twice."""
    if value is False or value in (None, "", [], {}):
        return None
    return _digest(value) if isinstance(value, str) and len(value) > _LONG_TEXT else value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
