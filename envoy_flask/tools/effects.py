"""Asking a tool about a call without running it: its preview, its serial key, and if it acted."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

from pydantic_core import to_jsonable_python

from envoy_flask.text import storable
from envoy_flask.tools.blocks import digest_of_diffs, stored_blocks
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Forbidden, Invalid, NotFound, log_fault
from envoy_flask.tools.gate import Denial
from envoy_flask.tools.masking import redact
from envoy_flask.tools.running import Outcome, as_tool_error, secrets_in

T = TypeVar("T")
_PREVIEW_ROWS = 100


@dataclass(frozen=True)
class Preview:
    blocks: list[dict[str, Any]]
    digest: str
    """Of its diffs, which alone bind an approval."""


def preview(
    tool: Tool, ctx: ToolContext, args: dict[str, Any]
) -> Preview | Denial | Outcome | None:
    if (hook := tool.safeguards.preview) is None:
        return None

    def make() -> Preview:
        blocks = hook(ctx, tool.load(args))
        stored = stored_blocks(blocks, secrets_in(tool, ctx, args), _PREVIEW_ROWS)
        return Preview(stored, digest_of_diffs(blocks))

    return _answer("preview", tool, ctx, args, make)


def serial_key(
    tool: Tool, plugin: str, ctx: ToolContext, args: dict[str, Any]
) -> str | Denial | Outcome | None:
    """A digest, since a key may be long or secret. Plugins and owners never share one."""
    if not tool.serial:
        return None

    def make() -> str:
        key = _spelt(tool.serial(ctx, tool.load(args))) if callable(tool.serial) else None
        name = [ctx.owner, plugin, key, tool.name if tool.serial is True else None]
        return hashlib.sha256(json.dumps(name, sort_keys=True).encode()).hexdigest()

    return _answer("serial", tool, ctx, args, make)


def verify(tool: Tool, ctx: ToolContext, args: dict[str, Any]) -> bool | None:
    """Whether the call acted. None where the tool cannot tell, or its `verify` breaks."""
    if (hook := tool.safeguards.verify) is None:
        return None
    answer = _answer("verify", tool, ctx, args, lambda: hook(ctx, tool.load(args)))
    return answer if isinstance(answer, bool) else None


def _spelt(key: Any) -> Any:
    """The same for 7, 7.0 and "7", which one plugin's tools may each use for one order."""
    if isinstance(key, list | tuple):
        return [_spelt(part) for part in key]
    if isinstance(key, set | frozenset):
        return sorted(json.dumps(_spelt(part)) for part in key)
    if isinstance(key, float | Decimal):
        return f"{Decimal(str(key)).normalize():f}"
    plain = to_jsonable_python(key)
    return plain if isinstance(plain, dict) else str(plain)


def _answer(
    rule: str, tool: Tool, ctx: ToolContext, args: dict[str, Any], ask: Callable[[], T]
) -> T | Denial | Outcome:
    try:
        with ctx.as_host():
            answer = ask()
        # Unset, and so a fault, if the host's context manager swallowed one.
        return answer  # noqa: RET504
    except BaseException as raised:
        error, secrets = as_tool_error(raised), secrets_in(tool, ctx, args)
        if isinstance(error, Invalid | NotFound):
            return Outcome.error("failed", error.type, redact(str(error), secrets))
        if isinstance(error, Forbidden):
            return Denial(storable(redact(str(error), secrets)), rule)
        reference = log_fault(f"The {rule} of tool {tool.name}", error, secrets)
        reason = f"The tool's {rule} broke, so the call is denied (reference {reference})."
        return Denial(reason, rule, broken=True)
