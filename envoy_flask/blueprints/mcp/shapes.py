"""Tools and calls as MCP has them."""

import base64
import json
from typing import Any
from urllib.parse import quote

from envoy_flask.catalog import Toolbox
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.live.call_views import text_for_model
from envoy_flask.live.display import IMAGE_TYPES
from envoy_flask.tools.declaring import Tool

Json = dict[str, Any]

_OURS = "envoy"
OUTCOME = "envoy_get_outcome"
OUTCOME_TOOL: Json = {
    "name": OUTCOME,
    "description": "Wait a few seconds for a call that is not done yet, and get its outcome. "
    "It approves nothing: only a person can, at the call's link.",
    "inputSchema": {
        "type": "object",
        "properties": {"call_id": {"type": "string"}},
        "required": ["call_id"],
    },
    "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
}


def tool_json(tool: Tool, toolbox: Toolbox) -> Json:
    """With no output schema: clients throw at a result that breaks one, after the write has run."""
    reads = tool.access == "read"
    hints = {"readOnlyHint": reads, "destructiveHint": not reads, "idempotentHint": reads}
    sends = toolbox.sends(tool)
    if sends or toolbox.returns(tool.name) == "untrusted":
        hints["openWorldHint"] = True
    described = {"name": tool.name, "description": tool.description, "annotations": hints}
    return described | {"inputSchema": tool.input_schema}


def result_json(
    call: Call, tool: Tool | None, url: str, files: list[tuple[str, str, bytes]], is_repeat: bool
) -> Json:
    """A wait is no error, since clients count errors as retries and soon give up."""
    texts = [text_for_model(call) if call.is_settled else _wait(call, url)]
    if call.status == "unknown" and not call.followup.resolution:
        texts.append(f"Do not repeat it. A person can record what happened at {url}")
    if call.status == "ok" and call.output.warning:
        texts.append("The call succeeded, so do not repeat it. Only its data is not whole.")
    if call.status == "pending" and call.origin.repeats:
        texts.append(f"The same call has already run once, as {call.origin.repeats}.")
    if is_repeat:
        texts.append(f"This repeats the earlier call {call.id}, so it was not made again.")
    about = {"id": call.id, "status": call.status, "repeated": is_repeat, "url": url}
    content = [*({"type": "text", "text": text} for text in texts), *(_file(*f) for f in files)]
    result = {
        "isError": call.is_settled and call.status != "ok",
        "content": content,
        "_meta": {"envoy/call": about},
    }
    structured, message = _data(call, tool), "\n\n".join(texts)
    if call.status != "ok" or not _says_only(message, call.output.result):
        # Some clients show their model nothing but this part.
        structured = {_OURS: about | {"message": message}} | structured
    return result | ({"structuredContent": structured} if structured else {})


def refusal_json(message: str) -> Json:
    """For a request that made no call."""
    return {
        "isError": True,
        "content": [{"type": "text", "text": message}],
        "structuredContent": {_OURS: {"message": message}},
    }


def _data(call: Call, tool: Tool | None) -> Json:
    """Older clients take only an object, so any other value goes under `result`."""
    if call.status != "ok" or not (tool and tool.output_schema):
        return {}
    value = call.output.result
    is_object = tool.output_schema.get("type") == "object" and isinstance(value, dict)
    return value if is_object and _OURS not in value else {"result": value}


def _says_only(message: str, value: Any) -> bool:
    try:
        return bool(message == value or json.loads(message) == value)
    except ValueError:
        return False


def progress_of(call: Call, url: str) -> str:
    return (
        f"Waiting for approval: {url}"
        if call.status == "pending"
        else call.output.progress or "Running"
    )


def _wait(call: Call, url: str) -> str:
    if call.status == "running":
        state = f"Not done yet: the call is still running, and may yet fail. See {url}"
    elif call.status == "queued":
        state = f"Nothing has been done yet: the call waits in a queue. See {url}"
    elif call.dialogue.needs and not call.awaited:
        need = "connect an account" if call.state == CallState.CREDENTIAL else "answer a question"
        state = f"Nothing has been done yet: the call waits for your user to {need} at {url}"
    else:
        who = " and ".join(filter(None, call.awaited)) or "your user"
        state = f"Nothing has been done yet: the call waits for approval by {who} at {url}"
    return (
        f"{state}\nDo not report it as done, and do not make it again. "
        f'Get its outcome with {OUTCOME}, call_id "{call.id}".'
    )


def _file(name: str, media_type: str, data: bytes) -> Json:
    encoded = base64.b64encode(data).decode()
    if media_type in IMAGE_TYPES:
        return {"type": "image", "data": encoded, "mimeType": media_type}
    resource = {"uri": f"envoy:///{quote(name)}", "mimeType": media_type, "blob": encoded}
    return {"type": "resource", "resource": resource}
