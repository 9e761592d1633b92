"""Finding mistakes in a tool's declaration when it loads, and saying how to fix each.

A tool is `Any` here, since none of its annotations can be trusted before these checks.
"""

import difflib
import inspect
import math
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from envoy_flask.tools.errors import DeclarationError

# What every provider accepts.
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
RULES = ("permit", "consent", "summary", "serial")


def check_tool(tool: Any) -> None:
    def require(holds: object, fault: str, fix: str) -> None:
        if not holds:
            raise DeclarationError(f"Tool {tool.name!r} {fault}.", fix)

    require(
        isinstance(tool.name, str) and TOOL_NAME.fullmatch(tool.name),
        "has a name that providers refuse",
        "Give it a name of 1 to 64 ASCII letters, digits, underscores or hyphens.",
    )
    require(
        isinstance(tool.description, str),
        "has a description that is not text",
        "Give it a docstring, or a string as its description.",
    )
    require(
        tool.access in ("read", "write"), f"has access={tool.access!r}", 'Use "read" or "write".'
    )
    require(isinstance(tool.public, bool), f"has public={tool.public!r}", "Use True or False.")
    require(
        isinstance(tool.serial, bool) or callable(tool.serial),
        f"has serial={tool.serial!r}",
        "Use True or False, or a function of (ctx, args) that gives a key.",
    )
    require(
        type(tool.timeout) in (int, float) and 0 < tool.timeout < math.inf,
        f"has timeout={tool.timeout!r}",
        "Give a positive number of seconds.",
    )
    require(
        tool.consent in ("never", "always") or callable(tool.consent),
        f"has consent={tool.consent!r}",
        'Use "never", "always", or a function of (ctx, args).',
    )
    require(
        not (inspect.isgeneratorfunction(tool.run) or inspect.isasyncgenfunction(tool.run)),
        "is a generator",
        "Return the result, and report on the way with ctx.progress().",
    )
    for rule in RULES:
        require(
            not inspect.iscoroutinefunction(getattr(tool, rule)),
            f"has an async {rule}",
            "Make it a plain function.",
        )
    if tool.permit is not None and not accepts(tool.permit):
        check_call(tool.name, "permit", tool.permit, "ctx")
    if callable(tool.consent):
        check_call(tool.name, "consent rule", tool.consent, "ctx", "args")
    if callable(tool.serial):
        check_call(tool.name, "serial key", tool.serial, "ctx", "args")
    if tool.summary is not None:
        check_call(tool.name, "summary", tool.summary, "args")


def check_class(cls: Any) -> None:
    if cls.run is None:
        raise DeclarationError(
            f"Tool {cls.name!r} has no `run` method.",
            "Define one. For a tool that the API's client runs, use Tool.from_schema.",
        )
    # Python accepts `concent = "always"` in silence, and the tool would then never ask.
    for name in set(dir(cls)) - {*RULES, "content"}:
        if meant := difflib.get_close_matches(name, ("permit", "consent"), cutoff=0.82):
            raise DeclarationError(
                f"Tool {cls.name!r} has the attribute {name!r}, which Envoy would ignore.",
                f"Rename it: to {meant[0]!r}, if that is what you meant.",
            )


def check_keywords(tool: str, given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise DeclarationError(
                f"Tool {tool!r} declares {keyword!r}, which Envoy does not know.",
                f"Use one of: {', '.join(known)}.",
            )


def check_call(tool: str, part: str, fn: Any, *arguments: str) -> None:
    if not accepts(fn, *arguments):
        signature = f"({', '.join(arguments)})"
        raise DeclarationError(
            f"The {part} of tool {tool!r} cannot be called with {signature}.",
            f"Give a function that takes {signature}.",
        )


def accepts(fn: Any, *arguments: object) -> bool:
    try:
        inspect.signature(fn).bind(*arguments)
    except TypeError:
        return False
    except ValueError:
        # Some built-ins have no signature to inspect.
        return True
    return True


def takes_self(fn: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(fn).parameters), None) == "self"
