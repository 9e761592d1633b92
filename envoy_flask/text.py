"""Making data fit to store and to show: its kind, safe characters, and bounded length and depth."""

import difflib
import json
import math
import re
from collections.abc import Iterable
from typing import Any

# PostgreSQL refuses NUL, and UTF-8 cannot carry half of a surrogate pair.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}


def shown_type(data: bytes) -> str | None:
    """Of a file that pages and models are given as it is."""
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(data)), None)


def decode(data: bytes) -> str:
    """Any Unicode encoding. Others raise `UnicodeDecodeError`, as a guess could be wrong."""
    return data.decode(json.detect_encoding(data))


def storable(text: str) -> str:
    return UNSTORABLE.sub("\ufffd", text)


def storable_json(value: Any) -> Any:
    """A copy of nested dicts and lists that any database takes. Other objects pass through."""
    if isinstance(value, str):
        return storable(value) if UNSTORABLE.search(value) else value
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {storable_json(key): storable_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable_json(item) for item in value]
    return value


def is_deeper_than(value: Any, limit: int) -> bool:
    """Whether dicts and lists are nested more than `limit` deep."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        if not level:
            break
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


def head_and_tail(text: str, limit: int) -> str:
    """At most `limit` characters of `text`, with the cut marked."""
    if len(text) <= limit:
        return text
    mark = "\n[… {:,} characters cut …]\n"
    kept = max(limit - len(mark.format(len(text))), 0)
    tail = kept // 2
    return text[: kept - tail] + mark.format(len(text) - kept) + text[len(text) - tail :]


def abridged(values: dict[str, Any], limit: int) -> dict[str, Any]:
    """The entries that fit in about `limit` characters of JSON, and a note of the rest.

    A value is kept whole or not at all, since part of a secret could not be found and hidden.
    """
    kept: dict[str, Any] = {}
    for key, value in values.items():
        size = len(json.dumps(value, ensure_ascii=False))
        entry = {key: value if size <= limit else f"[{size:,} characters left out]"}
        limit -= len(json.dumps(entry, ensure_ascii=False))
        if limit < 0:
            return kept | {"…": f"[{len(values) - len(kept):,} more left out]"}
        kept |= entry
    return kept


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "did you mean" sentence for an unknown name, or an empty string."""
    close = difflib.get_close_matches(name[:100], known, n=1, cutoff=0.75)
    return f" Did you mean {close[0]!r}?" if close else ""


def field_name(path: str) -> str:
    """A rule's field in plain words: `facts.order.net_total` is "order net total"."""
    source, _, rest = path.partition(".")
    if not rest or source not in ("args", "facts", "state"):
        return path
    words = rest.replace("*", "each").replace(".", " ").replace("_", " ")
    return f"remembered {words}" if source == "state" else words
