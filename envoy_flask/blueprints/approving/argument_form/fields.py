"""One control of the form: how a value is written into it, and read back once it was changed."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from typing import Any, Final, Literal
from urllib.parse import quote

from envoy_flask import exact_json
from envoy_flask.forms import misspelt_number
from envoy_flask.live import display
from envoy_flask.tools.controls import Control
from envoy_flask.tools.masking import MASK

Kind = Literal["text", "number", "choice", "json", "secret", "others"]
"""`others` is a JSON object of the keys that the schema does not name."""

ABSENT: Final = object()
"""The value of a key that is left out."""

_BLANKS = {"null": None, "absent": ABSENT}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")


class Mistake(Exception):
    """What was typed cannot be read. The message goes beside the control."""


class Field:
    def __init__(
        self, path: tuple[str, ...], control: Control, value: Any, kind: Kind | None = None
    ) -> None:
        self.path, self.shape, self.value = path, control.shape, value
        self.kind = kind or _kind_for(control, value)
        # Not a position, so that what was typed finds its control in a later revision too.
        self.name = "/".join([self.kind, *(quote(key, safe="") for key in path)])
        self.error: str | None = None

        self._may_be_absent = value is ABSENT or control.may_be_left_out
        may_be_null = value is None or "null" in self.shape.types
        offered = {"null": may_be_null and self.kind != "json", "absent": self._may_be_absent}
        self.blanks = [name for name in _BLANKS if offered[name]]
        """Checkboxes for the values that cannot be typed as text."""
        if self.kind in ("choice", "others"):
            self.blanks = []

        self.text = self._first_text = self._write()
        self.ticked = self._first_ticked = {b for b in self.blanks if _BLANKS[b] is value}

    @property
    def fingerprint(self) -> str:
        """Sent with the form, to tell what the person changed from what the control began with."""
        return " ".join([_digest(self._first_text), *sorted(self._first_ticked)])

    @property
    def options(self) -> list[tuple[str, str]]:
        held = [] if self.value is ABSENT else [self.value]
        values = [value for value, _ in self.shape.choices] + held
        options = {json.dumps(value): _label(value) for value in values}
        return [*([("", "(left out)")] if self._may_be_absent else []), *options.items()]

    @property
    def is_changed(self) -> bool:
        return (self.text, self.ticked) != (self._first_text, self._first_ticked)

    def fill(self, posted: Mapping[str, str]) -> None:
        if (text := typed_into(self.name, posted)) is not None:
            self.text = text
        if began_with := posted.get(f"was:{self.name}", "").split():
            ticked = {blank for blank in self.blanks if f"{blank}:{self.name}" in posted}
            if ticked != set(began_with[1:]):
                self.ticked = ticked
        if self.text and self.text != self._first_text:
            # Typing a value overrules a box that was ticked from the start.
            self.ticked = self.ticked - self._first_ticked

    def read(self) -> Any:
        if len(self.ticked - self._first_ticked) > 1:
            raise Mistake("Tick only one of the two boxes.")
        if ticked := (self.ticked - self._first_ticked or self.ticked):
            return _BLANKS[min(ticked)]
        types = self.shape.types
        is_amount = self.kind in ("text", "number") and types & {"number", "integer"}
        if is_amount and (problem := misspelt_number(self.text)):
            raise Mistake(problem)
        match self.kind:
            case "text":
                uses_crlf = isinstance(self.value, str) and "\r\n" in self.value
                return self.text.replace("\n", "\r\n") if uses_crlf else self.text
            case "secret" if "string" in types or not types:
                return self.text
            case "choice" if not self.text:
                return ABSENT
            case "others":
                return self._read_others()
            case "number" if not _NUMBER.fullmatch(self.text.strip()):
                if "string" in types:
                    return self.text
                raise Mistake("Enter a number in digits, such as 1200 or 0.5, with no commas.")
        return _read_json(self.text)

    def _read_others(self) -> dict[str, Any]:
        others = _read_json(self.text.strip() or "{}")
        if not isinstance(others, dict):
            raise Mistake('Enter a JSON object, such as {"name": "value"}.')
        if twice := others.keys() & self.shape.as_object.get("properties", {}).keys():
            raise Mistake(f"{min(twice)} has a field of its own. Set it there.")
        return others

    def _write(self) -> str:
        if self.value is ABSENT or self.kind == "secret":
            return ""
        if self.kind == "choice":
            return json.dumps(self.value)
        if self.value is None and self.kind != "json":
            return ""
        return _with_lf(self.value) if self.kind == "text" else display.spelled_json(self.value)


def typed_into(name: str, posted: Mapping[str, str]) -> str | None:
    """A control's text, or None if it is what the form began with."""
    if name not in posted:
        return None
    text = _with_lf(posted[name])
    return None if posted.get(f"was:{name}", "").startswith(_digest(text)) else text


def _kind_for(control: Control, value: Any) -> Kind:
    """The schema's kind, unless the stored value needs another."""
    kind = control.kind
    if control.shape.is_secret or value == MASK:
        return "secret"
    if kind == "choices":
        return "json"  # Tick boxes would lose the order of the list.
    if kind in ("choice", "json") or value is None or value is ABSENT:
        return kind
    if isinstance(value, str):
        return "text" if _survives_a_text_box(value) else "json"
    return "number" if type(value) in (int, float) else "json"


def _survives_a_text_box(text: str) -> bool:
    """A browser sends every line break alike, and shows nothing of an invisible character."""
    mixed = 0 < text.count("\r\n") < text.count("\n")
    return not mixed and not display.hides(_with_lf(text))


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _label(value: Any) -> str:
    if value is None:
        return "(none)"
    # In quotes unless it is plainly a word, so that "1" and 1 are told apart.
    is_word = isinstance(value, str) and re.fullmatch(r"[^\W\d]\S*( \S+)*", value)
    plain = is_word and value not in ("true", "false") and not display.hides(value)
    return str(value) if plain else display.spelled_json(value)


def _read_json(text: str) -> Any:
    try:
        return json.loads(
            text, parse_float=_exact_float, parse_constant=_exact_float, object_pairs_hook=_object
        )
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise Mistake(f"This is not JSON. {error.msg.removesuffix(' at')} at {where}.") from None
    except (ValueError, ArithmeticError):
        raise Mistake("A number here has too many digits.") from None
    except RecursionError:
        raise Mistake("This is nested too deeply.") from None


def _exact_float(text: str) -> float:
    number = exact_json.number(text)
    if not math.isfinite(number):
        raise Mistake("A number must be finite.")
    if isinstance(number, exact_json.LongNumber):
        raise Mistake(
            "A number here would be rounded. Use at most 15 significant digits, "
            "or put a decimal amount in quotes."
        )
    return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise Mistake("A key is given twice. Give it once.")
    return found
