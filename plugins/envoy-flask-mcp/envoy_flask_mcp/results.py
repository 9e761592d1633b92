"""A server's result in Envoy's terms: text, data and inline files. No link is ever fetched."""

import base64
import mimetypes
from typing import Any

from mcp import types

from envoy_flask import File, Result
from envoy_flask_mcp.config import Server


def as_result(server: Server, answer: types.CallToolResult) -> Result[Any]:
    parts = [_part(block) for block in answer.content]
    text = server.redact("\n".join(part for part in parts if isinstance(part, str)))
    files = [part for part in parts if isinstance(part, File)]
    data = _redacted(server, answer.structured_content)
    # The server's data stays under a key of ours, so that its own `error` is not taken for one.
    with_data = {} if data is None else {"data": data}
    if answer.is_error:
        error = text or "The server reported an error, and gave no reason."
        return Result({"error": error, "type": "error", **with_data}, files=files)
    if data is None:
        return Result(text, files=files)
    return Result({"text": text, **with_data}, for_model=text or data, files=files)


def _part(block: types.ContentBlock) -> str | File:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ImageContent | types.AudioContent):
        name = block.type + (mimetypes.guess_extension(block.mime_type) or "")
        return _file(block.data, block.mime_type, name)
    if isinstance(block, types.ResourceLink):
        return f"[A link to {block.name}, not fetched: {block.uri}]"
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    return _file(resource.blob, resource.mime_type, str(resource.uri).rpartition("/")[2])


def _file(encoded: str, media_type: str | None, name: str) -> str | File:
    try:
        data = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        return f"[{name} was left out, as it is not valid base64]"
    return File(data, media_type or "application/octet-stream", name)


def _redacted(server: Server, value: Any) -> Any:
    if isinstance(value, dict):
        return {server.redact(key): _redacted(server, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(server, item) for item in value]
    return server.redact(value) if isinstance(value, str) else value
