"""The index that finds calls by a value in their arguments or facts.

It is filled from what the ledger shows, in which secrets are masked, and it keeps only digests.
A change to how they are made needs a migration that fills the index again.
"""

import hashlib
import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select
from sqlalchemy.orm import Session

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry, LedgerValue
from envoy_flask.tools.masking import MASK

MOST_VALUES = 64
LONGEST = 200
_MOST_READ = 1000
_TEXT_READ = 2000
_FEW_CALLS, _FEW_OLD_CALLS = 2000, 10_000
_LATEST_ENTRIES = 500
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?")
_WORD = re.compile(r"\w+(?:(?:[-.@+]|(?<=\d),(?=\d{3}\b))\w+)*")
_NAMES_SOMETHING = re.compile(r"[\d@]")
_INSERT = insert(LedgerValue)


def index(session: Session, call: Call, *, is_new: bool) -> None:
    """Put the call's present values in place of any that it had."""
    if not is_new:
        session.connection().execute(delete(LedgerValue).filter_by(call_id=call.id))
    if digests := digests_of(call.owner, call.shown_arguments, call.grounds.facts):
        rows = [{"call_id": call.id, "digest": digest} for digest in digests]
        session.connection().execute(_INSERT, rows)


def digests_of(owner: str, arguments: Any, facts: Any) -> set[int]:
    digests: set[int] = set()
    for text in _texts(arguments, facts):
        if len(text) <= LONGEST and MASK not in text and _plain(text):
            digests.add(_digest(owner, text))
            if len(digests) == MOST_VALUES:
                break
    return digests


def holding(session: Session, owner: str, value: str) -> tuple[ColumnElement[bool], bool]:
    """The condition for entries of calls with this value, and whether those calls are few.

    A few are fetched and sorted. Of many, a page is found sooner by going through the ledger.
    """
    calls = select(LedgerValue.call_id).filter_by(digest=_digest(owner, value))
    has_value = calls.where(LedgerValue.call_id == LedgerEntry.call_id).exists()
    latest = select(LedgerEntry.call_id).filter_by(owner=owner).order_by(LedgerEntry.at.desc())
    recent = latest.limit(_LATEST_ENTRIES).subquery()
    is_its = calls.where(LedgerValue.call_id == recent.c.call_id).exists()
    # The way to a value that is no longer in use leads through everything since.
    is_in_use = session.scalar(select(recent.c.call_id).where(is_its).limit(1)) is not None
    few = _FEW_CALLS if is_in_use else _FEW_OLD_CALLS
    counted = select(func.count()).select_from(calls.limit(few).subquery())
    if session.execute(counted).scalar_one() < few:
        return LedgerEntry.call_id.in_(calls), True
    return has_value, False


def _texts(arguments: Any, facts: Any) -> Iterator[str]:
    """Whole values, and then the numbers, codes and addresses that stand inside a text."""
    values = list(islice(_outermost_first(arguments, facts), _MOST_READ))
    yield from values
    for value in values:
        words = (word for word in _WORD.finditer(value, 0, _TEXT_READ) if word.end() < _TEXT_READ)
        yield from filter(_NAMES_SOMETHING.search, (word[0] for word in words))


def _outermost_first(*values: Any) -> Iterator[str]:
    """So that a long list of items does not crowd out the order's own number."""
    waiting = deque(values)
    while waiting:
        value = waiting.popleft()
        if isinstance(value, dict | list):
            waiting.extend(islice(value.values() if isinstance(value, dict) else value, _MOST_READ))
        elif isinstance(value, float):
            yield format(Decimal(repr(value)), "f")
        elif value is not None:
            yield str(value)


def _plain(text: str) -> str:
    """One spelling for 1042, "#1042" and 1,042.00. A leading zero stays: 007 is a code."""
    text = " ".join(text.casefold().split()).strip("\"'“”").lstrip("#$€£ ")
    if not _NUMBER.fullmatch(text):
        return text
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(",", "")


def _digest(owner: str, text: str) -> int:
    named = f"{owner}\0{_plain(text)}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(named, digest_size=8).digest(), "big", signed=True)
