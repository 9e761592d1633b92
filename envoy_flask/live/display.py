"""Values as a person reads them. Templates get this module as `display`."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any

from markupsafe import Markup, escape

from envoy_flask.catalog.diffs import diff_words
from envoy_flask.db.tables.call import Call
from envoy_flask.live.markdown import render_markdown as markdown
from envoy_flask.providers.failures import advice
from envoy_flask.text import field_name as field_name
from envoy_flask.tools.blocks import Table, short_cell, stored_blocks
from envoy_flask.usage.caps import dollars

# Imported for the templates.
__all__ = ["advice", "diff_words", "dollars", "markdown", "short_cell"]

_ROWS_SHOWN, _MOST_COLUMNS = 100, 50

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""Those that are safe to show in the page."""

# Controls, odd spaces, direction marks, joiners, fillers, selectors, tags and private characters.
_UNSEEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f"
    "\u2000-\u200f\u2028-\u202f\u205f-\u206f\u2800\u3000\u3164\ud800-\uf8ff\ufe00-\ufe0f\ufeff"
    "\uffa0\ufff0-\ufffc\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U0010ffff]"
)


_LINK = re.compile(r'<a href="([^"]*)"(?: [a-z]+="[^"]*")*>(.*?)</a>', re.DOTALL)


def reveal(value: str) -> Markup:
    """Escape text, and name each character that would hide or reorder part of it."""
    return Markup(_UNSEEN.sub(_name_character, escape(value)))


def _name_character(match: re.Match[str]) -> str:
    return f'<mark class="unseen" dir="ltr">U+{ord(match[0]):04X}</mark>'


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def blocks_of(call: Call, *, whole: bool = False) -> list[dict[str, Any]]:
    """What a result shows in place of its JSON: its own blocks, or its records as a table."""
    rows = call.output.result
    if call.output.blocks or not (rows and isinstance(rows, list)):
        return call.output.blocks or []
    if not all(isinstance(row, dict) and row for row in rows):
        return []
    if len({key for row in rows for key in row}) > _MOST_COLUMNS:
        return []
    if whole:
        return stored_blocks([Table(rows)], (), len(rows), whole_cells=True)
    (start,) = stored_blocks([Table(rows)], (), _ROWS_SHOWN)
    return [start | {"downloads_whole": True}]


def in_a_line(arguments: Mapping[str, Any]) -> str:
    pairs = arguments.items()
    return ", ".join(f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in pairs)


def name_of(call: Call) -> str:
    """A short line that tells a call from its neighbours, for places that take no markup."""
    name = (call.summary or f"{call.tool} {in_a_line(call.shown_arguments)}").strip()
    short = name if len(name) <= 120 else f"{name[:120]}…"
    return _UNSEEN.sub(lambda match: f"[U+{ord(match[0]):04X}]", short)


def granted_amount(call: Call) -> Any:
    """This call's value of the argument or fact that would bound a standing approval."""
    name = str(call.consent.grantable)
    if not name.startswith("facts."):
        return call.shown_arguments.get(name)
    found: Any = call.grounds.facts
    for part in name.split(".")[1:]:
        found = found.get(part) if isinstance(found, dict) else None
    return found


def with_addresses(html: str, vouched: Collection[str]) -> Markup:
    """Rendered Markdown in which each link, but for these, shows where it leads."""

    def spell(link: re.Match[str]) -> str:
        if link[1] in vouched or link[1] == link[2]:
            return link[0]
        address = _UNSEEN.sub(_name_character, link[1].replace("<", "&lt;"))
        return f'{link[0]} <span class="link-address" dir="ltr">({address})</span>'

    return Markup(_LINK.sub(spell, html))


def is_web_address(url: str) -> bool:
    return bool(re.fullmatch(r"(?i)(https?://|/(?![/\\]))\S*", url)) and not hides(url)


def spelled_json(value: Any) -> str:
    """JSON for places that take no markup: each character that would hide is an escape."""
    written = json.dumps(value, indent=2, ensure_ascii=False)
    return _UNSEEN.sub(lambda match: json.dumps(match[0])[1:-1], written)


def hides(value: str) -> bool:
    return bool(_UNSEEN.search(value))


def number(value: int) -> str:
    return f"{value:,}"


def cost(amount: float | None) -> str:
    if amount is not None and 0 < amount < 1:
        return dollars(amount, 4).replace("<", "under").ljust(len("$0.0000"), "0")
    return "cost unknown" if amount is None else dollars(amount)


def duration(elapsed: timedelta) -> str:
    seconds = max(elapsed.total_seconds(), 0)
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def size(byte_count: int) -> str:
    if byte_count < 1024:
        return f"{byte_count} B"
    if byte_count < 1024**2:
        return f"{byte_count / 1024:.0f} KB"
    return f"{byte_count / 1024**2:.1f} MB"
