"""Where a call's values came from: the person, a trusted tool, outsiders' text, or the model.

A value from the person or a trusted tool can skip an approval, so it must match whole and in the
same case. A match in outsiders' text only warns, so it is loose. See docs/security.md.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from envoy_flask.json_schema import Schema, objects_in, properties_in
from envoy_flask.tools.words import Text, number_in, words_of

_VOUCHED = ("person", "trusted")
_PASSAGE_CHARS = 120
_SHORT_CHARS = 5
_WORST_FIRST = ("untrusted", "model", "trusted", "person")
# A mail or chat program makes a link of a bare domain too.
_LINK = re.compile(r"://|\w@\w|[\w-]\.[^\W\d_]{2}")
_SMALL_NUMBER = re.compile(r"[-+]?\d{1,3}(\.0+)?")
# Amounts of one or two digits, such as 9E+5, .5 or 42€. Longer ones count anyway.
_SHORT_AMOUNT = re.compile(r"\W{0,2}([A-Z]{3})?\d([.,]?\d|[eE][-+]?\d)?([A-Z]{3}|\W)?")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_BETWEEN_TEXTS = "\n\0\n"


@dataclass(frozen=True)
class Source:
    origin: str
    """`person`, `trusted`, `untrusted` or `model`."""
    name: str | None = None
    """The trusted tool, or words for the outsiders' text, such as "an attachment"."""
    passage: str | None = None
    also_in: str | None = None
    """A trusted tool that returned the same number as outsiders wrote."""


@dataclass(frozen=True)
class Judgement:
    sources: dict[str, Source]
    """For each argument that holds a value: the source of its least trusted one."""
    steered: bool
    """An argument came from no trusted source, so the call's result is not trusted either."""
    vouched: bool
    """Its targets, and each number and link in its other arguments, have a trusted source."""


class SourceTexts:
    """What a model has read."""

    def __init__(
        self,
        typed: Iterable[str] = (),
        trusted: Iterable[tuple[str, Any]] = (),
        outsiders: Iterable[tuple[str, str]] = (),
    ) -> None:
        """`trusted` has pairs of a tool's name and its result. `outsiders` has pairs of a label and
        an untrusted text."""
        self._typed = Text(_BETWEEN_TEXTS.join(typed))
        self._outsiders = _joined(outsiders)
        self._fields: dict[str, str] = {}
        self._numbers: dict[str | None, str] = {}
        prose = []
        for tool, result in trusted:
            if isinstance(result := _decoded(result), str):
                prose.append((tool, result))
            for form in (form for leaf in leaves(result) for form in _forms(leaf)):
                self._fields.setdefault(form, tool)
                self._numbers.setdefault(number_in(form), tool)
        self._prose = {tool: Text(text) for tool, text in _joined(prose).items()}

    def judge(
        self, arguments: dict[str, Any], schema: Schema, targets: Collection[str] = ()
    ) -> Judgement:
        declared = _Declared(schema)
        sources, steered, doubted = {}, False, False
        for name, argument in arguments.items():
            is_target = name in targets
            if not (values := declared.values_in(argument)):
                continue
            sources[name] = _worst(self._source(value, is_target) for value in values)
            chosen = declared.values_in(declared.without_defaults({name: argument}).get(name))
            steered |= any(not self.voucher(value) for value in chosen)
            if is_target:
                doubted |= sources[name].origin not in _VOUCHED
            else:
                doubted |= any(self._doubtful_parts(value) for value in chosen)
        return Judgement(sources, steered, not doubted and any(name in sources for name in targets))

    def voucher(self, value: Any, is_target: bool = False) -> Source | None:
        """The trusted source of the value, if it has one."""
        forms = _forms(value)
        if is_target and any(map(_is_commonplace, forms)):
            return Source("person") if self._typed.pointed_at.intersection(forms) else None
        # An amount is the same however it is written. An id is not.
        number = number_in(forms[0]) if forms and not is_target else None

        def is_in(text: Text) -> bool:
            return any(map(text.holds, forms)) or bool(number and number in text.numbers)

        if is_in(self._typed):
            return Source("person")
        tools = [
            *map(self._fields.get, forms),
            number and self._numbers.get(number),
            *(tool for tool, text in self._prose.items() if is_in(text)),
        ]
        return next((Source("trusted", tool) for tool in tools if tool), None)

    def _source(self, value: Any, is_target: bool) -> Source:
        if source := self.voucher(value, is_target):
            return source if is_target else self._picked_by_outsiders(value, source) or source
        # A small number in a sentence is in most texts by chance.
        parts = [part for part in self._doubtful_parts(value) if len(part) > _SHORT_CHARS]
        # A warning says "only in outsiders' text", which is untrue of what the person typed.
        forms = [] if is_target and self.voucher(value) else _forms(value)
        for sought in map(str.lower, (*forms, *parts)):
            for name, text in self._lowered.items():
                if found := _loosely_in(text, sought):
                    passage = _passage(self._outsiders[name], text.text.find(found), len(found))
                    return Source("untrusted", name, passage)
        return Source("model")

    def _doubtful_parts(self, value: Any) -> list[str]:
        """The numbers and links in a value that have no trusted source."""
        if self._is_beyond_doubt(value):
            return []
        if isinstance(value, float):
            return _forms(value)[:1]
        words = dict.fromkeys(word for form in _forms(value)[:1] for word in words_of(form))
        return [w for w in words if _is_number_or_link(w) and not self._is_beyond_doubt(w)]

    def _is_beyond_doubt(self, value: Any) -> bool:
        source = self.voucher(value)
        return source is not None and not self._picked_by_outsiders(value, source)

    def _picked_by_outsiders(self, value: Any, voucher: Source) -> Source | None:
        """A trusted record holds many numbers, so outsiders' text must not choose among them."""
        if voucher.origin != "trusted" or not (number := number_in(_forms(value)[0])):
            return None
        for name, text in self._lowered.items():
            if number in text.numbers:
                at = text.text.find(number)
                passage = _passage(self._outsiders[name], at, len(number)) if at >= 0 else None
                return Source("untrusted", name, passage, also_in=voucher.name)
        return None

    @cached_property
    def _lowered(self) -> dict[str, Text]:
        return {name: Text(text.lower()) for name, text in self._outsiders.items()}


class _Declared:
    """The names and defaults that come from a tool's schema, and not from the model."""

    def __init__(self, schema: Schema) -> None:
        self._defaults: dict[str, list[Any]] = {}
        for name, each in properties_in(schema):
            defaults = self._defaults.setdefault(name, [])
            if isinstance(each, dict) and "default" in each:
                defaults.append(each["default"])

    def values_in(self, argument: Any) -> list[Any]:
        """A key that is not declared is the model's choice, as a value is."""
        keys = (key for part in objects_in(argument) for key in part if key not in self._defaults)
        return [*keys, *leaves(argument)]

    def without_defaults(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.without_defaults(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            key: self.without_defaults(item)
            for key, item in value.items()
            if item not in self._defaults.get(key, ())
        }


def leaves(value: Any) -> Iterator[Any]:
    """Every value inside, but for null and empty text, which name nothing."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and value != "":
        yield value


def _worst(sources: Iterable[Source]) -> Source:
    """The least trusted source. Stops at the first untrusted one, as each costs a search."""
    worst = Source("person")
    for source in sources:
        worst = min(worst, source, key=lambda each: _WORST_FIRST.index(each.origin))
        if worst.origin == "untrusted":
            break
    return worst


def _decoded(result: Any) -> Any:
    if isinstance(result, str):
        with suppress(ValueError, RecursionError):
            return json.loads(result)
    return result


def _joined(texts: Iterable[tuple[str, str]]) -> dict[str, str]:
    by_name = defaultdict(list)
    for name, text in texts:
        by_name[name].append(text)
    return {name: _BETWEEN_TEXTS.join(each) for name, each in by_name.items()}


def _forms(value: Any) -> list[str]:
    """The ways to write a value. A boolean has none: the word "true" vouches for nothing."""
    if isinstance(value, bool):
        return []
    is_whole = isinstance(value, float) and value.is_integer()
    return [str(int(value)), str(value)] if is_whole else [str(value)]


def _is_commonplace(form: str) -> bool:
    """Whether a person is likely to write it without meaning a target, as with 5 or "all"."""
    return bool(_SMALL_NUMBER.fullmatch(form)) or (form.isalpha() and form.islower())


def _is_number_or_link(word: str) -> bool:
    """A word of three digits or more counts, as a date, an account or a phone number does."""
    visible = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", word)))
    is_code = sum(map(str.isdigit, visible)) >= 3 and not _TIME_OF_DAY.fullmatch(visible)
    return is_code or bool(_SHORT_AMOUNT.fullmatch(visible) or _LINK.search(visible))


def _loosely_in(text: Text, sought: str) -> str | None:
    """What to look for in the text, if it has the value in some form."""
    if text.holds(sought) or (len(sought) > _SHORT_CHARS and text.contains(sought)):
        return sought
    return number if (number := number_in(sought)) and text.holds(number) else None


def _passage(text: str, at: int, length: int) -> str:
    """The words around a place, from the one text that it is in."""
    before = text[:at].rpartition(_BETWEEN_TEXTS)[2]
    after = text[at:].partition(_BETWEEN_TEXTS)[0]
    end = min(length, 300) + _PASSAGE_CHARS
    shown = " ".join((before[-_PASSAGE_CHARS:] + after[:end]).split())
    return f"{'…' * (len(before) > _PASSAGE_CHARS)}{shown}{'…' * (len(after) > end)}"
