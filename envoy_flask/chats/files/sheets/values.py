"""A cell's stored value as text. A format may add to it, but never rounds it or drops its sign."""

import re
from collections.abc import Callable, Container
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)" | \\(?P<escaped>.) | \[\$(?P<currency>[^]-]*)[^]]*\] | [_*]. | \[[^]]*\]'
    r"| General | (?P<plain>.)",
    re.IGNORECASE | re.VERBOSE,
)
Dress = Callable[[str], str]
"""Adds what a format means to a number's digits."""


def plain(value: Any) -> str:
    if (kind := type(value)) is str:
        return str(value)
    if kind is float:
        digits = repr(value)
        return f"{Decimal(digits):f}" if "e+1" in digits[-4:] else digits.removesuffix(".0")
    if value is None:
        return ""
    if kind is bool:
        return str(value).upper()
    if kind is datetime:
        return str(value).removesuffix(" 00:00:00")
    if kind is timedelta:
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        sign = "-" if value < timedelta() else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{str(rest).removeprefix('0:00:')}"
    return str(getattr(value, "value", value))  # An error, such as #DIV/0!, has a `value`.


def marked(text: str, marks: Container[str]) -> str:
    """Part of a cell's text that is raised, lowered or struck out."""
    for mark, form in (("superscript", "^({})"), ("subscript", "_({})"), ("strike", "~~{}~~")):
        if mark in marks and text.strip():
            text = form.format(text)
    return text


def percent(digits: str) -> str:
    return f"{Decimal(digits).scaleb(2):f}%"


def labelled(label: str) -> Dress:
    return lambda digits: f"{digits} {label}"


@lru_cache(maxsize=256)
def dress_of(form: str) -> Dress | None:
    """A percentage, the leading zeros of a code, or a currency or unit. None for any other."""
    sections: list[list[tuple[str, str]]] = [[]]
    for it in _TOKEN.finditer(form[:255]):
        if it["plain"] == ";":
            sections.append([])
        else:
            text = it["quoted"] or it["escaped"] or it["currency"] or ""
            sections[-1].append((it["plain"] or "", text))
    codes = "".join(code for code, _ in sections[0])
    whole = "".join(code + text for code, text in sections[0]).strip()
    # A comma at the end divides by a thousand, so the label is not the stored value's.
    if re.search(r"\[[<>=]", form) or re.search(r"[0#?],+(?![0#?,])|[A-DF-Za-df-z]", codes):
        return None
    if "%" in codes:
        return percent
    if re.fullmatch(r"0[0 -]*0", whole) and whole.count("0") == codes.count("0"):
        return lambda digits: _padded(digits, whole)
    labels = {
        "".join(text or code.strip("0#?.,/@Ee") for code, text in section).strip(" ()+-")
        for section in sections[:2]
    }
    label = labels.pop()
    return labelled(label) if label and not labels and not re.search(r"\d", label) else None


def _padded(digits: str, mask: str) -> str:
    if not digits.isdigit() or len(digits) > mask.count("0"):
        return digits
    return mask.replace("0", "{}").format(*digits.zfill(mask.count("0")))
