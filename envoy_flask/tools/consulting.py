"""Asking a tool's own code about a call without running it: `permit`, `consent` and the like.

Code that refuses or breaks raises `Objection`. So a rule that cannot answer denies.
"""

import hashlib
import inspect
import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from envoy_flask.text import storable
from envoy_flask.tools.blocks import digest_of_diffs, stored_blocks
from envoy_flask.tools.context import Ask, ToolContext
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Forbidden, Invalid, NotFound, log_fault
from envoy_flask.tools.gate_values import Demand, Deny, Preview
from envoy_flask.tools.linting import accepts
from envoy_flask.tools.masking import redact
from envoy_flask.tools.rules import roles_named
from envoy_flask.tools.running import as_tool_error, secrets_in

T = TypeVar("T")
Arguments = dict[str, Any]
_PREVIEW_ROWS = 100
_ONLY_YES_OR_NO = ("permit", "host", "consent")


class Objection(Exception):
    def __init__(self, deny: Deny) -> None:
        self.deny = deny


def permit(
    tool: Tool, ctx: ToolContext, authorize_tool: Callable[[Tool, ToolContext], object] | None
) -> None:
    if own := tool.permit:
        given = (ctx,) if accepts(own, ctx) else ()
        if not _consult("permit", tool, ctx, {}, lambda: _yes_or_no(own(*given))):
            raise Objection(Deny("This person is not permitted to use the tool.", "permit"))
    if host := authorize_tool:
        is_allowed = _consult("host", tool, ctx, {}, lambda: _yes_or_no(host(tool, ctx)))
        if not is_allowed:
            raise Objection(Deny("The application does not allow the tool here.", "host"))


def consent(tool: Tool, ctx: ToolContext, args: Arguments) -> tuple[Demand, ...]:
    def ask() -> bool | Ask:
        answer = tool.consent(ctx, values)
        return answer if isinstance(answer, Ask) else _yes_or_no(answer)

    answer: bool | Ask = tool.may_ask
    if callable(tool.consent):
        try:
            values = tool.load(args)
        except Invalid as error:
            raise Objection(Deny(str(error), "consent")) from None
        answer = _consult("consent", tool, ctx, args, ask)
    if isinstance(answer, Ask):
        reason = storable(redact(answer.reason, secrets_in(tool, ctx, args)))
        seconds = answer.seconds and float(answer.seconds)
        roles = roles_named(answer.approver) or (None,)
        return tuple(Demand(reason, role, seconds) for role in roles)
    return (Demand("This tool asks before it runs."),) if answer else ()


def facts(tool: Tool, ctx: ToolContext, args: Arguments) -> dict[str, Any] | None:
    hook, contract = tool.safeguards.facts, tool.facts_contract
    if hook is None or contract is None:
        return None

    def find() -> dict[str, Any]:
        return contract.stored(hook(ctx, tool.load(args)), secrets_in(tool, ctx, args))

    return _consult("facts", tool, ctx, args, find)


def preview(tool: Tool, ctx: ToolContext, args: Arguments) -> Preview | None:
    if (hook := tool.safeguards.preview) is None:
        return None

    def make() -> Preview:
        blocks = hook(ctx, tool.load(args))
        stored = stored_blocks(blocks, secrets_in(tool, ctx, args), _PREVIEW_ROWS)
        return Preview(stored, digest_of_diffs(blocks))

    return _consult("preview", tool, ctx, args, make)


def serial_key(tool: Tool, plugin: str, ctx: ToolContext, args: Arguments) -> str | None:
    """A digest, since a key may be long or secret. Plugins and owners never share one."""

    def make() -> str:
        key = _spelt(tool.serial(ctx, tool.load(args))) if callable(tool.serial) else None
        name = [ctx.owner, plugin, key, tool.name if tool.serial is True else None]
        return hashlib.sha256(json.dumps(name, sort_keys=True).encode()).hexdigest()

    return _consult("serial", tool, ctx, args, make) if tool.serial else None


def verify(tool: Tool, ctx: ToolContext, args: Arguments) -> bool | None:
    """Whether the call acted. None where the tool cannot tell."""
    hook = tool.safeguards.verify
    answer = hook and _consult("verify", tool, ctx, args, lambda: hook(ctx, tool.load(args)))
    return answer if isinstance(answer, bool) else None


def undo(
    tool: Tool, ctx: ToolContext, args: Arguments, result: Any
) -> tuple[str, Arguments] | None:
    """The tool and the arguments, as JSON, of the call that would take this one back."""

    def ask() -> tuple[str, Arguments] | None:
        # Copies, so that it can change neither the stored result nor the plugin's state.
        own, hook = replace(ctx, state=deepcopy(ctx.state)), tool.safeguards.undo
        match hook and hook(own, tool.load(args), deepcopy(result)):
            case None:
                return None
            case (str(name), dict(arguments)):
                plain = json.dumps(to_jsonable_python(_revealed(arguments)), allow_nan=False)
                return name, json.loads(plain)
        raise TypeError("undo must return a tool's name and its arguments, or None.")

    return _consult("undo", tool, ctx, args, ask)


def _revealed(value: Any) -> Any:
    """Pydantic would write a secret as stars, and the undo would run with those."""
    if isinstance(value, SecretStr | SecretBytes | Secret):
        return _revealed(value.get_secret_value())
    if isinstance(value, BaseModel):
        return _revealed(value.model_dump(by_alias=True))
    if isinstance(value, dict):
        return {key: _revealed(part) for key, part in value.items()}
    return [_revealed(part) for part in value] if isinstance(value, list | tuple) else value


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


def _yes_or_no(answer: object) -> bool:
    if isinstance(answer, bool):
        return answer
    if inspect.iscoroutine(answer):
        answer.close()
    raise TypeError(f"A rule must return True or False, not {type(answer).__name__}.")


def _consult(rule: str, tool: Tool, ctx: ToolContext, args: Arguments, ask: Callable[[], T]) -> T:
    try:
        with ctx.as_host():
            answer = ask()
        # Unbound, which raises, if the host's context manager swallowed an exception.
        return answer  # noqa: RET504
    except BaseException as raised:
        error, secrets = as_tool_error(raised), secrets_in(tool, ctx, args)
        if isinstance(error, Forbidden):
            deny = Deny(storable(redact(str(error), secrets)), rule)
        elif isinstance(error, Invalid | NotFound) and rule not in _ONLY_YES_OR_NO:
            deny = Deny(storable(redact(str(error), secrets)), type=error.type)
        else:
            reference = log_fault(f"The {rule} rule of tool {tool.name}", raised, secrets)
            reason = f"The {rule} rule could not decide, so it denies (reference {reference})."
            deny = Deny(reason, rule)
        raise Objection(deny) from None
