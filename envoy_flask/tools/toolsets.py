"""Toolsets: named groups of tools that may include one another."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import DeclarationError

TOOLSET_KEY = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class ToolsetError(ValueError):
    """A toolset includes itself, or one that does not exist."""


@dataclass(frozen=True)
class Toolset:
    key: str
    _: KW_ONLY
    description: str = ""
    """Goes into the system prompt of each chat that uses the toolset."""
    tools: Sequence[Tool | type[Tool] | str] = ()
    include: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.key, str) and TOOLSET_KEY.fullmatch(self.key)):
            raise DeclarationError(
                f"{self.key!r} cannot be a toolset's key.",
                "Use 1 to 64 ASCII letters, digits, dots, underscores or hyphens, "
                "starting with a letter or a digit.",
            )
        if not isinstance(self.description, str):
            raise DeclarationError(
                f"The description of toolset {self.key!r} is not text.", "Give a string."
            )
        for part in ("tools", "include"):
            items = getattr(self, part)
            if isinstance(items, str | Tool | type):
                raise DeclarationError(
                    f"Toolset {self.key!r} has a single value for `{part}`.", "Put it in a list."
                )
            object.__setattr__(self, part, tuple(items))
        for item in self.tools:
            if not (
                isinstance(item, str | Tool) or (isinstance(item, type) and issubclass(item, Tool))
            ):
                raise DeclarationError(
                    f"Toolset {self.key!r} lists {getattr(item, '__name__', item)!r}, "
                    "which is not a tool.",
                    "Decorate the function with @tool.",
                )
        if not all(isinstance(key, str) for key in self.include):
            raise DeclarationError(
                f"Toolset {self.key!r} includes something that is not a key.",
                'Name other toolsets by their keys, as in include=["basics"].',
            )

    @property
    def tool_names(self) -> tuple[str, ...]:
        """Its own tools, without those it includes."""
        return tuple(dict.fromkeys(t if isinstance(t, str) else t.name for t in self.tools))


def resolve(key: str, lookup: Callable[[str], Toolset | None]) -> list[str]:
    """The names of a toolset's tools, each once: its own, then those of each include in turn."""
    names: dict[str, None] = {}
    seen: set[str] = set()
    # The toolsets being read, outermost first, each with the includes it has left.
    path: dict[str, Iterator[str]] = {}

    def enter(entered: str) -> None:
        if entered in path:
            cycle = [*list(path)[list(path).index(entered) :], entered]
            raise ToolsetError(f"Toolsets include each other in a cycle: {' → '.join(cycle)}.")
        if entered in seen:
            return
        toolset = lookup(entered)
        if toolset is None and path:
            outer = next(reversed(path))
            raise ToolsetError(f"Toolset {outer!r} includes {entered!r}, which does not exist.")
        if toolset is None:
            raise ToolsetError(f"There is no toolset {entered!r}.")
        seen.add(entered)
        names.update(dict.fromkeys(toolset.tool_names))
        path[entered] = iter(toolset.include)

    enter(key)
    while path:
        included = next(next(reversed(path.values())), None)
        if included is None:
            path.popitem()
        else:
            enter(included)
    return list(names)
