"""Where a call's values came from: the person, a trusted tool, outsiders' text, or the model.

Vouching can lift a question, so it is strict: whole values, in the same case. Finding a value in
outsiders' text only adds a warning, so it is loose.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from envoy_flask.tools.masking import Schema, objects_in

VOUCHED = ("person", "trusted")

_MOST_VALUES = 200
_PASSAGE_CHARS = 120
_WORST_FIRST = ("untrusted", "model", "trusted", "person")
_OPENING = "([{<\"'`*#$€£¥“‘«"
_CLOSING = ")]}>\"'`*.,;:!?”’»"
_UNSPACED = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af，：；！？（）]")
_ADDRESS = re.compile(r"[^\s\"'<>()]*(?:@|://|www\.|\d{7})[^\s\"'<>(),;]*[^\W_]")


@dataclass(frozen=True)
class Source:
    origin: str
    """`person`, `trusted`, `untrusted` or `model`."""
    name: str | None = None
    """The trusted tool, or words for the outsiders' text, such as "an attachment"."""
    passage: str | None = None


@dataclass(frozen=True)
class _Result:
    tool: str
    given: str
    values: set[str]
    """Those of a structured result."""
    text: str
    """That of a plain one."""


@dataclass
class _Step:
    given: str = ""
    """All that the model passed to the step's calls, as `_skeleton` leaves it."""
    results: list[_Result] = field(default_factory=list)
    """Of its trusted calls."""


class Reading:
    """What a model has read, told in the order in which it came."""

    def __init__(self) -> None:
        self._typed: list[str] = []
        self._steps: list[_Step] = []
        self._outsiders: list[tuple[str, str]] = []

    def typed(self, text: str) -> None:
        self._typed.append(text)

    def from_outsiders(self, name: str, text: str) -> None:
        self._outsiders.append((name, text))

    def next_step(self, arguments: list[Any]) -> None:
        self._steps.append(_Step(_given(arguments)))

    def from_trusted(self, tool: str, arguments: Any, result: Any) -> None:
        if isinstance(result, str):
            with suppress(ValueError, RecursionError):
                result = json.loads(result)
        text = result if isinstance(result, str) else ""
        values = {form for leaf in leaves(result) for form in _forms(leaf)}
        self._steps[-1].results.append(_Result(tool, _given(arguments), values, text))

    def sources(self, arguments: dict[str, Any], schema: Schema) -> dict[str, Source]:
        """For each argument that holds a value: the source of its least trusted one."""
        declared = {name for part in objects_in(schema) for name in _properties(part)}
        found = {}
        for name, argument in arguments.items():
            # A key that the schema does not name is the model's choice, as a value is.
            values = [
                *(key for key in _keys_in(argument) if key not in declared),
                *leaves(argument),
            ]
            each = [self.source_of(value) for value in values[:_MOST_VALUES]]
            each += [Source("model")] * (len(values) > _MOST_VALUES)
            if each:
                found[name] = min(each, key=lambda source: _WORST_FIRST.index(source.origin))
        return found

    def source_of(self, value: Any) -> Source:
        forms = _forms(value)
        if source := self._voucher(forms):
            return source
        addresses = _ADDRESS.findall(value[:5000]) if isinstance(value, str) else []
        inner = [each for each in addresses[:10] if each != value and not self._voucher([each])]
        for sought in (*forms, *inner):
            for name, text, lowered in self._searchable:
                if (at := _find(sought.lower(), lowered, loosely=len(sought) > 5)) >= 0:
                    return Source("untrusted", name, _passage(text, at, len(sought)))
        return Source("model")

    def _voucher(self, forms: list[str]) -> Source | None:
        if any(_find(form, text) >= 0 for form in forms for text in self._typed):
            return Source("person")
        bare = min(map(_skeleton, forms), key=len, default="")
        parts = [_skeleton(part) for part in re.split(r"[\W_]+", forms[-1])] if forms else []
        for step in self._steps:
            # What the model has handed to any tool could come back from a trusted one.
            if step.given and bare in step.given:
                return None
            for result in step.results:
                is_there = any(f in result.values or _find(f, result.text) >= 0 for f in forms)
                # A tool may also join what it was given, in any order.
                if is_there and not all(part in result.given for part in parts):
                    return Source("trusted", result.tool)
        return None

    @cached_property
    def _searchable(self) -> list[tuple[str, str, str]]:
        return [(name, text, text.lower()) for name, text in self._outsiders]


def leaves(value: Any) -> Iterator[Any]:
    """Every value inside, but for null and empty text, which name nothing."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and value != "":
        yield value


def _keys_in(value: Any) -> Iterator[str]:
    return (key for part in objects_in(value) for key in part)


def _properties(schema: Schema) -> list[str]:
    return list(names) if isinstance(names := schema.get("properties"), dict) else []


def _forms(value: Any) -> list[str]:
    """The ways to write a value. A boolean has none: the word "true" vouches for nothing."""
    if isinstance(value, bool):
        return []
    is_whole = isinstance(value, float) and value.is_integer()
    return [str(value), str(int(value))] if is_whole else [str(value)]


def _given(arguments: Any) -> str:
    return _skeleton(" ".join(map(str, [*leaves(arguments), *_keys_in(arguments)])))


def _skeleton(text: str) -> str:
    """Letters and digits alone, so that a value is still known after a tool has tidied it."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


def _find(value: str, text: str, *, loosely: bool = False) -> int:
    """Where `value` stands whole in `text`, or -1."""
    at = text.find(value) if value.strip() else -1
    while at >= 0 and not loosely:
        end = at + len(value)
        before = text[max(at - 8, 0) : at].rstrip(_OPENING)[-1:]
        after = text[end : end + 8].lstrip(_CLOSING)[:1]
        starts = _parts(before, value[0]) if before else at < 8
        if starts and (_parts(after, value[-1]) if after else end + 8 > len(text)):
            break
        at = text.find(value, at + 1)
    return at


def _parts(neighbour: str, edge: str) -> bool:
    return neighbour.isspace() or (edge.isascii() and bool(_UNSPACED.match(neighbour)))


def _passage(text: str, at: int, length: int) -> str:
    start, end = max(at - _PASSAGE_CHARS, 0), at + min(length, 300) + _PASSAGE_CHARS
    return f"{'…' * (start > 0)}{' '.join(text[start:end].split())}{'…' * (end < len(text))}"
