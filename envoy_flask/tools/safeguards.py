"""What a tool declares about its effect and its data, beyond who may call it and who must agree."""

import difflib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.credentials import Credential
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.fields import kind_at
from envoy_flask.tools.linting import accepts

Hook = Callable[[ToolContext, dict[str, Any]], Any]


@dataclass(frozen=True)
class Safeguards:
    facts: Hook | None = None
    preview: Hook | None = None
    grantable: bool | str = False
    verify: Hook | None = None
    undo: Callable[[ToolContext, dict[str, Any], Any], Any] | None = None
    returns: str | None = None
    sends: bool = False
    targets: tuple[str, ...] = ()
    credential: Credential | None = None
    server: str | None = None
    """The outside server that writes its description and schema, and could change them."""
    pinned: bool = False
    listed_for: tuple[str, str] | None = None
    """The owner and the id of the one person to whom its server shows it."""

    @property
    def granted_argument(self) -> str | None:
        """The name of an argument, or a fact's path such as `facts.amount`."""
        return self.grantable if isinstance(self.grantable, str) else None


def _is_hook(value: Any, *more: str) -> bool:
    is_plain = callable(value) and not inspect.iscoroutinefunction(value)
    return is_plain and accepts(value, "ctx", "args", *more)


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def _is_person(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and _is_names(value)


_RETURNS = ("untrusted", "trusted")
_HOOK = "Give a plain function of (ctx, args)."
_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "facts": (_is_hook, _HOOK),
    "preview": (_is_hook, _HOOK),
    "grantable": (lambda value: isinstance(value, bool | str), "Give True, or an amount's name."),
    "verify": (_is_hook, _HOOK),
    "undo": (
        lambda value: _is_hook(value, "result"),
        "Give a plain function of (ctx, args, result).",
    ),
    "returns": (lambda value: value in _RETURNS, 'Use "untrusted" or "trusted".'),
    "sends": (lambda value: isinstance(value, bool), "Use True or False."),
    "targets": (_is_names, "Give a list of the names of arguments."),
    "credential": (lambda value: isinstance(value, Credential), "Give a Credential."),
    "server": (lambda value: isinstance(value, str), "Give the server's name."),
    "pinned": (lambda value: isinstance(value, bool), "Use True or False."),
    "listed_for": (_is_person, "Give (ctx.owner, ctx.user_id)."),
}
_MEANT: dict[str, Callable[[Any], bool]] = {
    **{name: _FORMS[name][0] for name in ("preview", "returns", "credential", "listed_for")},
    "facts": _is_hook,
    **dict.fromkeys(("sends", "pinned", "serial", "untrusted"), lambda value: value is True),
}
"""Names of safeguards, each with a test of whether a similar name's value suggests a typo."""


def safeguards_of(tool: Any) -> Safeguards:
    """Raises `DeclarationError` for any mistake, since the tool would otherwise run unguarded."""
    _check_spelling(tool)
    found: dict[str, Any] = {}
    for name, (fits, fix) in _FORMS.items():
        if (value := getattr(tool, name, None)) is None:
            continue
        if not fits(value):
            raise DeclarationError(f"Tool {tool.name!r} has {name}={value!r}.", fix)
        if stray := _unknown_arguments(tool, name, value):
            what = "numeric fact" if stray[0].startswith("facts.") else "argument"
            fault = f"Tool {tool.name!r} has no {what} {stray[0]!r}."
            raise DeclarationError(fault, f"Correct {name}.")
        found[name] = tuple(value) if name == "targets" else value
    # Read now, so that a fault in its annotation is found as the plugin loads.
    _ = tool.facts_contract
    if found.setdefault("pinned", bool(found.get("server"))) and not found.get("server"):
        raise DeclarationError(f"Tool {tool.name!r} is pinned, but has no server.", "Give one.")
    return Safeguards(**found)


def _check_spelling(tool: Any) -> None:
    """Python accepts `send = True` on a class in silence."""
    for name in dir(tool):
        meant = _resembled(name)
        if meant and _MEANT[meant](getattr(tool, name, None)):
            right = 'returns = "untrusted"' if meant == "untrusted" else meant
            raise DeclarationError(
                f"Tool {tool.name!r} has the attribute {name!r}, which Envoy would ignore.",
                f"Rename it: to `{right}`, if that is what you meant.",
            )


@functools.cache
def _resembled(name: str) -> str | None:
    if name.startswith("_") or name in (*_FORMS, "serial"):
        return None
    return next(iter(difflib.get_close_matches(name.lower(), _MEANT, cutoff=0.82)), None)


def _unknown_arguments(tool: Any, declaration: str, value: Any) -> list[str]:
    if declaration not in ("grantable", "targets") or isinstance(value, bool):
        return []
    if declaration == "grantable" and value.startswith("facts."):
        return [] if kind_at(tool.field_kinds, value) in ("number", "undeclared") else [value]
    names = [value] if isinstance(value, str) else value
    return [name for name in names if name not in tool.input_schema.get("properties", {})]
