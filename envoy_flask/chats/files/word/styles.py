"""Formatting that is inherited from styles, and the labels of paragraphs that Word numbers."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from envoy_flask.chats.files.markup import attribute, child, value

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def _by(key: str, parent: Any, tag: str) -> dict[str | None, Any]:
    found = () if parent is None else parent.iterchildren("{*}" + tag)
    return {attribute(element, key): element for element in found}


class Styles:
    def __init__(self, styles: Any, numbering: Any) -> None:
        self._styles = _by("styleId", styles, "style")
        self._lists = _by("numId", numbering, "num")
        self._definitions = _by("abstractNumId", numbering, "abstractNum")
        self._counts: dict[Any, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def inherited(self, name: str | None) -> list[Any]:
        """A style and those it is based on, which may form a circle."""
        return list(islice(self._ancestors(name), 20))

    def _ancestors(self, name: str | None) -> Iterator[Any]:
        while name and (style := self._styles.get(name)) is not None:
            yield style
            name = value(style, "basedOn")

    def label(self, paragraph: Any) -> str:
        """Counts the paragraph, so ask once for each and in order."""
        sources = [paragraph, *self.inherited(value(paragraph, "pPr", "pStyle"))]
        settings = [child(source, "pPr", "numPr") for source in sources]
        key = next(filter(None, (value(each, "numId") for each in settings)), "0")
        if (listing := self._lists.get(key)) is None:
            return ""
        depth = int(next(filter(None, (value(each, "ilvl") for each in settings)), 0))
        definition = self._definitions.get(value(listing, "abstractNumId"))
        if link := value(definition, "numStyleLink"):
            linked = self._lists.get(value(self._styles.get(link), "pPr", "numPr", "numId"))
            definition = self._definitions.get(value(linked, "abstractNumId"))
        overrides = _by("ilvl", listing, "lvlOverride")
        levels = _by("ilvl", definition, "lvl")
        levels |= {at: own for at in overrides if (own := child(overrides[at], "lvl")) is not None}
        level = levels.get(str(depth))

        def start(at: int) -> int:
            restart = value(overrides.get(str(at)), "startOverride")
            return int(restart or value(levels.get(str(at)), "start") or 0)

        # Lists with one definition count on from each other, unless one asks for a new start.
        counts = self._counts.setdefault(definition, {})
        if (key, depth) not in self._begun and value(overrides.get(str(depth)), "startOverride"):
            counts.pop(depth, None)
        self._begun.add((key, depth))
        for at in range(min(depth, 9)):
            counts.setdefault(at, start(at))
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        for at in list(counts):
            if depth < min(at, int(value(levels.get(str(at)), "lvlRestart") or at)):
                del counts[at]
        if value(level, "numFmt") == "bullet":
            return "  " * min(depth, 9) + "-"

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            form = value(levels.get(str(at)), "numFmt") if child(level, "isLgl") is None else None
            return _numeral(counts.get(at, start(at)), form or "decimal")

        return re.sub(r"%([1-9])", number, (value(level, "lvlText") or "")[:100])


def _numeral(number: int, form: str) -> str:
    if form.endswith("Letter") and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif form.endswith("Roman") and 0 < number < 4000:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    else:
        return "" if form == "none" else str(number).zfill(2 if form == "decimalZero" else 1)
    return text.upper() if form.startswith("upper") else text
