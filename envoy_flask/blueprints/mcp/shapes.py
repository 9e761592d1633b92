"""Tools and calls as MCP has them."""

import base64
from typing import Any
from urllib.parse import quote

from jsonschema import Draft202012Validator
from referencing import Registry

from envoy_flask.catalog import Toolbox
from envoy_flask.db.tables.call import Call
from envoy_flask.live.call_views import text_for_model
from envoy_flask.live.display import IMAGE_TYPES
from envoy_flask.tools.declaring import Tool

Json = dict[str, Any]

OUTCOME = "envoy_get_outcome"
OUTCOME_TOOL: Json = {
    "name": OUTCOME,
    "description": "Wait a while for a pending or running call, and get its outcome. "
    "It approves nothing: only a person can, at the call's link.",
    "inputSchema": {
        "type": "object",
        "properties": {"call_id": {"type": "string"}},
        "required": ["call_id"],
    },
    "annotations": {"readOnlyHint": True, "idempotentHint": True, "openWorldHint": False},
}


def tool_json(tool: Tool, toolbox: Toolbox) -> Json:
    reads = tool.access == "read"
    hints = {"readOnlyHint": reads, "destructiveHint": not reads, "idempotentHint": reads}
    sends = toolbox.sends(tool)
    if sends or toolbox.returns(tool.name) == "untrusted":
        hints["openWorldHint"] = True
    described = {"name": tool.name, "description": tool.description, "annotations": hints}
    output = {"outputSchema": schema} if (schema := _output_schema(tool)) else {}
    return described | {"inputSchema": tool.input_schema} | output


def _output_schema(tool: Tool) -> Json | None:
    """Older clients take only an object, so any other value goes under `result`."""
    if not (schema := tool.output_schema) or schema.get("type") == "object":
        return schema
    inner = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
    shared = {key: schema[key] for key in schema.keys() - inner.keys()}
    return {"type": "object", "properties": {"result": inner}, "required": ["result"], **shared}


def result_json(
    call: Call, tool: Tool | None, url: str, files: list[tuple[str, str, bytes]], is_repeat: bool
) -> Json:
    """Whatever is not `ok` is an error, a wait too, so that no client takes it for done."""
    texts = [text_for_model(call) if call.is_settled else _wait(call, url)]
    if call.status == "unknown" and not call.followup.resolution:
        texts.append(f"Do not repeat it. A person can record what happened at {url}")
    if is_repeat:
        texts.append(f"This repeats the earlier call {call.id}, so it was not made again.")
    result: Json = {"isError": call.status != "ok"}
    if call.status == "ok" and tool and (schema := _output_schema(tool)):
        value = (
            call.output.result if schema is tool.output_schema else {"result": call.output.result}
        )
        if not call.output.warning or Draft202012Validator(schema, registry=Registry()).is_valid(
            value
        ):
            result["structuredContent"] = value
        else:
            # Clients refuse a success that breaks the schema, and would hide these words.
            texts.append("The call succeeded, so do not repeat it. Only its data is not whole.")
            result["isError"] = True
    about = {"id": call.id, "status": call.status, "repeated": is_repeat, "url": url}
    content = [*({"type": "text", "text": text} for text in texts), *(_file(*f) for f in files)]
    return result | {"content": content, "_meta": {"envoy/call": about}}


def progress_of(call: Call, url: str) -> str:
    return (
        f"Waiting for approval: {url}"
        if call.status == "pending"
        else call.output.progress or "Running"
    )


def _wait(call: Call, url: str) -> str:
    fetch = f'Do not make it again. Get its outcome with {OUTCOME}, call_id "{call.id}".'
    if call.status != "pending":
        return f"The call is still {call.status}. {fetch}"
    who = " and ".join(filter(None, call.awaited)) or "your user"
    return f"The call is pending, and has not run. It waits for approval by {who} at {url}\n{fetch}"


def _file(name: str, media_type: str, data: bytes) -> Json:
    encoded = base64.b64encode(data).decode()
    if media_type in IMAGE_TYPES:
        return {"type": "image", "data": encoded, "mimeType": media_type}
    resource = {"uri": f"envoy:///{quote(name)}", "mimeType": media_type, "blob": encoded}
    return {"type": "resource", "resource": resource}
