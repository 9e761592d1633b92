"""Finding values in a text. It is split into words once, so most searches are a look-up."""

import re
from collections.abc import Iterator
from functools import cached_property

_QUOTES = "\"'`“”„‘’«»"
_OPENING = "([{<*#$€£¥" + _QUOTES
_CLOSING = ")]}>*.,;:!?" + _QUOTES
# Chinese, Japanese and Korean put no space around a number or an address.
_UNSPACED = "\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af，：；！？（）"
_TOKEN = re.compile(f"[{_UNSPACED}]+|[^\\s{_UNSPACED}]+")
_NUMBER = re.compile(r"([-+]?(?:\d{1,3}(?:,\d{3})+|\d+))(?:\.(\d+))?%?")
_MOST_SCANS = 500


class Text:
    def __init__(self, text: str) -> None:
        self.text = text
        self._scans_left = _MOST_SCANS

    def holds(self, value: str) -> bool:
        """Whether the value stands here as whole words, in the same case."""
        if value in self._words:
            return True
        words = list(words_of(value))
        return (
            bool(words)
            and self._words.issuperset(words)
            and self.contains(value)
            and self._scan(f" {' '.join(words)} ", self._line)
        )

    def contains(self, value: str) -> bool:
        """Whether the value stands here at all, if only as part of a word."""
        return self._scan(value, self.text, self._characters.issuperset(value))

    def _scan(self, sought: str, text: str, is_possible: bool = True) -> bool:
        # A call can hold thousands of values, and each scan reads the whole text.
        self._scans_left -= 1
        return self._scans_left >= 0 and is_possible and sought in text

    @cached_property
    def _characters(self) -> set[str]:
        """A text of few different characters is the slowest to scan, and these rule most out."""
        return set(self.text)

    @cached_property
    def _line(self) -> str:
        return f" {' '.join(words_of(self.text))} "

    @cached_property
    def _words(self) -> set[str]:
        return set(self._line.split())

    @cached_property
    def numbers(self) -> set[str]:
        """Each as `number_in` gives it."""
        return set(filter(None, map(number_in, self._words)))

    @cached_property
    def pointed_at(self) -> set[str]:
        """The words that stand in quotes, or after `#` or `@`."""
        found = set()
        for token in set(_TOKEN.findall(self.text)):
            if word := _bare(token).removeprefix("@"):
                before, _, after = token.partition(word)
                is_quoted = before.endswith(tuple(_QUOTES)) and not set(after).isdisjoint(_QUOTES)
                if is_quoted or before.endswith(("#", "@")):
                    found.add(word)
        return found


def words_of(text: str) -> Iterator[str]:
    """Without the brackets, quotes and punctuation around them."""
    return filter(None, map(_bare, _TOKEN.findall(text)))


def number_in(word: str) -> str | None:
    """One spelling for each number, so that `1,200` equals `1200.00`. None if it is no number."""
    if not (match := _NUMBER.fullmatch(word)):
        return None
    whole, fraction = match[1].replace(",", ""), (match[2] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def _bare(token: str) -> str:
    return token.lstrip(_OPENING).rstrip(_CLOSING)
