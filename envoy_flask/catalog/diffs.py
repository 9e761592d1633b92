"""What differs between two texts, or two definitions, in a form that a page can show."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from envoy_flask.catalog.case_calls import write_json
from envoy_flask.catalog.rule_words import plain, sentence

_CONTEXT_LINES = 3
_MOST_LINES_MATCHED = 2000
_WORD = re.compile(r"[^\s\u2e80-\ud7ff]+[ \t]*|.", re.DOTALL)
_OF_CASES = ("messages", "results", "calls", "never_says")
_TEXTS = ("body", "description", "schema", "message", "says", *_OF_CASES)


@dataclass(frozen=True)
class DiffPart:
    kind: Literal["same", "added", "removed", "gap"]
    text: str


@dataclass(frozen=True)
class Difference:
    """In one field. A text has `lines`; anything else has what was `removed` and `added`."""

    label: str
    lines: list[DiffPart] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


class _Matcher(difflib.SequenceMatcher[str]):
    """Matching takes quadratic time, so a long stretch of changes counts as one replacement."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[difflib.Match]:
        before, after = self._before, self._after
        head = _shared(before, after)
        tail = _shared(before[head:][::-1], after[head:][::-1])
        old, new = before[head : len(before) - tail], after[head : len(after) - tail]
        if max(len(old), len(new)) > _MOST_LINES_MATCHED:
            old = new = []
        inner = difflib.SequenceMatcher(None, old, new).get_matching_blocks()[:-1]
        return [
            difflib.Match(0, 0, head),
            *(difflib.Match(head + a, head + b, size) for a, b, size in inner),
            difflib.Match(len(before) - tail, len(after) - tail, tail),
        ]


def _shared(one: list[str], other: list[str]) -> int:
    """The number of leading lines that the two have in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def diff_lines(old: str, new: str) -> list[DiffPart]:
    """Empty if they are the same. A long run of unchanged lines becomes one gap."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[DiffPart] = []
    shown = 0
    for group in _Matcher(before, after).get_grouped_opcodes(_CONTEXT_LINES):
        lines += _gap(group[0][1] - shown)
        for operation, start, end, new_start, new_end in group:
            if operation == "equal":
                lines += [DiffPart("same", text) for text in before[start:end]]
            else:
                lines += [DiffPart("removed", text) for text in before[start:end]]
                lines += [DiffPart("added", text) for text in after[new_start:new_end]]
            shown = end
    return lines and lines + _gap(len(before) - shown)


def diff_words(old: str, new: str) -> Iterator[DiffPart]:
    """Both texts whole, in runs of words. Scripts that have no spaces go by character."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    for operation, start, end, new_start, new_end in _Matcher(before, after).get_opcodes():
        if start < end:
            yield DiffPart(
                "same" if operation == "equal" else "removed", "".join(before[start:end])
            )
        if operation != "equal" and new_start < new_end:
            yield DiffPart("added", "".join(after[new_start:new_end]))


def _gap(count: int) -> list[DiffPart]:
    return [DiffPart("gap", f"{count:,} unchanged line{'s' * (count != 1)}")] if count else []


def differences(
    before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> Iterator[Difference]:
    before, after = _flattened(before), _flattened(after)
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


def rule_differences(
    key: str, before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> Iterator[Difference]:
    """A rule is compared as the sentence that it reads as."""

    def in_words(values: Mapping[str, Any]) -> dict[str, str]:
        state = "watching" if values.get("watch") else "enforced"
        says = plain(sentence(key, values))
        return {"says": says, "message": values.get("message", ""), "state": state}

    return differences(before and in_words(before), after and in_words(after))


def _flattened(values: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """Only a case has nested parts. They read as text, with a line for each result and check."""
    if not values or not isinstance(values.get("expect"), dict):
        return values
    flat = {**values, **values["expect"], "expect": None}
    return flat | {name: _as_lines(flat[name]) for name in (*_OF_CASES, "says")}


def _as_lines(items: list[Any]) -> str:
    return "\n".join(item if isinstance(item, str) else write_json(item) for item in items)


def _is_blank(value: Any) -> bool:
    # A cap of 0 is a real value, unlike no cap.
    return value is None or value is False or value in ("", [])


def _words(value: Any) -> list[str]:
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    if isinstance(value, list):
        return value
    return [] if value is None else [str(value)]
