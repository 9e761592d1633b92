"""What a tool declares about its effect and its data, beyond who may call it and who must agree."""

import difflib
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.credentials import Credential
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.linting import accepts

log = logging.getLogger(__name__)

Hook = Callable[[ToolContext, dict[str, Any]], Any]


@dataclass(frozen=True)
class Safeguards:
    preview: Hook | None = None
    grantable: bool | str = False
    verify: Hook | None = None
    returns: str | None = None
    sends: bool = False
    targets: tuple[str, ...] = ()
    credential: Credential | None = None
    server: str | None = None
    """The outside server that writes its description and schema, and could change them."""
    pinned: bool = False

    @property
    def granted_argument(self) -> str | None:
        return self.grantable if isinstance(self.grantable, str) else None


def _is_hook(value: Any) -> bool:
    is_plain = callable(value) and not inspect.iscoroutinefunction(value)
    return is_plain and accepts(value, "ctx", "args")


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


_RETURNS = ("untrusted", "trusted")
_HOOK = "Give a plain function of (ctx, args)."
_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "preview": (_is_hook, _HOOK),
    "grantable": (lambda value: isinstance(value, bool | str), "Give True, or an argument's name."),
    "verify": (_is_hook, _HOOK),
    "returns": (lambda value: value in _RETURNS, 'Use "untrusted" or "trusted".'),
    "sends": (lambda value: isinstance(value, bool), "Use True or False."),
    "targets": (_is_names, "Give a list of the names of arguments."),
    "credential": (lambda value: isinstance(value, Credential), "Give a Credential."),
    "server": (lambda value: isinstance(value, str), "Give the server's name."),
    "pinned": (lambda value: isinstance(value, bool), "Use True or False."),
}
_BY_KEYWORD_ONLY = ("server", "pinned")


def safeguards_of(tool: Any, *, by_keyword: bool) -> Safeguards:
    """A subclass may use one of these names for something of its own, such as `verify = True`."""
    found: dict[str, Any] = {}
    for name, (fits, fix) in _FORMS.items():
        if (value := getattr(tool, name, None)) is None:
            continue
        if name in _BY_KEYWORD_ONLY and not by_keyword:
            continue
        if not fits(value):
            fault = f"Tool {tool.name!r} has {name}={value!r}."
        elif stray := _unknown_arguments(tool, name, value):
            fault, fix = f"Tool {tool.name!r} has no argument {stray[0]!r}.", f"Correct {name}."
        else:
            found[name] = tuple(value) if name == "targets" else value
            continue
        is_typo = isinstance(value, str) and difflib.get_close_matches(value.lower(), _RETURNS)
        if by_keyword or is_typo:
            raise DeclarationError(fault, fix)
        log.warning("%s It is not taken as a declaration. %s", fault, fix)
    return Safeguards(**found)


def _unknown_arguments(tool: Any, declaration: str, value: Any) -> list[str]:
    if declaration not in ("grantable", "targets") or isinstance(value, bool):
        return []
    names = [value] if isinstance(value, str) else value
    return [name for name in names if name not in tool.input_schema.get("properties", {})]
