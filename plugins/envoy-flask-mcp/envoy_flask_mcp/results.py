"""A server's result in Envoy's terms: text, data and inline files. No link is ever fetched."""

import base64
import json
import mimetypes
import re
from contextlib import suppress
from typing import Any

from mcp import types

from envoy_flask import File, Result
from envoy_flask_mcp.config import Server

_BETWEEN_OBJECTS = re.compile(r"(?<=[}\d])\n(?=[{\d])")


def as_result(server: Server, answer: types.CallToolResult) -> Result[Any]:
    parts = [_part(block) for block in answer.content]
    text = server.redact("\n".join(part for part in parts if isinstance(part, str)))
    files = [part for part in parts if isinstance(part, File)]
    data = _cleaned(
        server, answer.structured_content, set(filter(None, map(_encoded, answer.content)))
    )
    # The server's data stays under a key of ours, so that its own `error` is not taken for one.
    with_data = {} if data is None else {"data": data}
    if answer.is_error:
        error = text or "The server reported an error, and gave no reason."
        return Result({"error": error, "type": "error", **with_data}, files=files)
    if data is None:
        return Result(text, files=files)
    return Result({"text": text, **with_data}, for_model=_for_model(text, data), files=files)


def _for_model(text: str, data: Any) -> Any:
    """Both, unless one only repeats the other."""
    said: list[Any] = [text]
    with suppress(ValueError, RecursionError):
        said.append(json.loads(text))
    with suppress(ValueError, RecursionError):
        # A list comes as one block for each item.
        said += [text.split("\n"), json.loads(f"[{_BETWEEN_OBJECTS.sub(',', text)}]")]
    # A value that is not an object comes wrapped in one.
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    if data in said or inner in said:
        return text
    return {"text": text, "data": data} if text else data


def _encoded(block: types.ContentBlock) -> str | None:
    if isinstance(block, types.ImageContent | types.AudioContent):
        return block.data
    return getattr(getattr(block, "resource", None), "blob", None)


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
    # Envoy knows these by their bytes, so a false claim to be one counts for nothing.
    is_shown = re.match(r"image/(png|jpe?g|gif|webp)|application/pdf", media_type or "", re.I)
    return File(data, name=name) if is_shown or not media_type else File(data, media_type, name)


def _cleaned(server: Server, value: Any, files: set[str]) -> Any:
    if isinstance(value, dict):
        return {server.redact(key): _cleaned(server, item, files) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(server, item, files) for item in value]
    if not isinstance(value, str):
        return value
    return (
        "[the attached file]" if value.rpartition(";base64,")[2] in files else server.redact(value)
    )
