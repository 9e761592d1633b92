"""What differs between two texts, or two definitions, in a form that a page can show."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

_CONTEXT_LINES = 3
_TEXTS = ("body", "description")


@dataclass(frozen=True)
class Line:
    kind: Literal["same", "added", "removed", "gap"]
    text: str


@dataclass(frozen=True)
class Difference:
    """In one field. A text has `lines`; anything else has what was `removed` and `added`."""

    label: str
    lines: list[Line] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def diff_lines(old: str, new: str) -> list[Line]:
    """Empty if they are the same. A long run of unchanged lines becomes one gap."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[Line] = []
    shown = 0
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        lines += _gap(group[0][1] - shown)
        for operation, start, end, new_start, new_end in group:
            if operation == "equal":
                lines += [Line("same", text) for text in before[start:end]]
            else:
                lines += [Line("removed", text) for text in before[start:end]]
                lines += [Line("added", text) for text in after[new_start:new_end]]
            shown = end
    return lines and lines + _gap(len(before) - shown)


def _gap(count: int) -> list[Line]:
    return [Line("gap", f"{count:,} unchanged line{'s' * (count != 1)}")] if count else []


def differences(
    before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> Iterator[Difference]:
    for name in after or before or ():
        old, new = (values and values.get(name) for values in (before, after))
        label = name.replace("_", " ").capitalize().replace(" usd", " US dollars")
        if old == new or (_is_blank(old) and _is_blank(new)):
            continue
        if name in _TEXTS:
            yield Difference(label, diff_lines(old or "", new or ""))
            continue
        had, has = _words(old), _words(new)
        removed, added = [w for w in had if w not in has], [w for w in has if w not in had]
        if removed or added:
            yield Difference(label, removed=removed, added=added)
        else:
            yield Difference(label, removed=[", ".join(had)], added=[", ".join(has)])


def _is_blank(value: Any) -> bool:
    # A cap of 0 is far from having none.
    return value is None or value is False or value in ("", [])


def _words(value: Any) -> list[str]:
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    if isinstance(value, list):
        return value
    return [] if value is None else [str(value)]
