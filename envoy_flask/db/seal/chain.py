"""Extending the chain. Links are hashed together, and only the tip is signed.

So a new secret key has only the tip to sign again. Every extension starts from the signed tip and
never from a stored link, so it cannot come to vouch for one that was altered.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from envoy_flask.db.seal.entries import Stored, as_stored, digest_of, proven_nonce, text_of
from envoy_flask.db.seal.signing import Signer, read_note, write_note
from envoy_flask.db.store import Store, advisory_lock, database_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.seal import Link, SignedNote
from envoy_flask.errors import SetupError

BATCH = 200
UNSEALED = ~exists().where(Link.entry_id == LedgerEntry.id)
_LATE = timedelta(hours=1)
_HASHED = ("position", "at", "kind", "entry_id", "nonce", "found", "digest")


class Broken(SetupError):
    def __init__(self) -> None:
        super().__init__(
            "The end of the ledger's seal was altered, or signed under another secret key. Put "
            "the former key in ENVOY_OLD_SECRET_KEYS, restore a backup, or give the seal up with "
            "the command: ledger restart"
        )


@dataclass
class Tip:
    since: str
    key: str
    """Tells one secret key from another."""
    position: int = 0
    chain: str = ""

    @property
    def head(self) -> str:
        return f"{self.position}:{self.chain}"

    @property
    def began(self) -> datetime:
        return datetime.fromisoformat(self.since)


def tip_of(session: Session) -> Tip | None:
    """None if nothing was ever sealed. Raises `Broken` unless it is signed and ends the chain."""
    note, last = read_note(session, "tip"), session.scalar(select(func.max(Link.position)))
    if note is None and last is None and session.get(SignedNote, "tip") is None:
        return None
    if note is None or (last or 0) > note["position"]:
        raise Broken
    return Tip(**note)


def chained(previous: object, link: Stored) -> str:
    parts = [text_of(previous), *(text_of(link[name]) for name in _HASHED)]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class _Extension:
    """Holds the seal's lock, which no call takes, until the session's transaction ends."""

    def __init__(self, session: Session) -> None:
        advisory_lock(session, "seal")
        self._session, self._signer, self._now = session, Signer.of(session), database_now(session)
        self._links: list[dict[str, Any]] = []
        key = self._signer.sign("key", "")
        self.tip = tip_of(session) or Tip(self._now.isoformat(), key)
        if not self.tip.position:
            self.add("begun", nonce=secrets.token_hex(12))
        elif self.tip.key != key:
            self.tip.key = key
            self.add("rekeyed")
            if check := read_note(session, "check"):
                write_note(session, "check", check)

    def add(self, kind: str, entry: Stored | None = None, **columns: Any) -> None:
        self.tip.position += 1
        link: dict[str, Any] = dict.fromkeys((*_HASHED, "salt")) | columns
        link |= {"position": self.tip.position, "at": self._now, "kind": kind}
        if entry is not None:
            salt = secrets.token_hex(16)
            link |= {"entry_id": entry["id"], "salt": salt, "digest": digest_of(entry, salt)}
        link["chain"] = self.tip.chain = chained(self.tip.chain, link)
        self._links.append(link)

    def seal(self, *conditions: ColumnElement[bool]) -> None:
        """An entry that Envoy did not write stays unsealed, which is how a check finds it."""
        for entry in _entries(self._session, UNSEALED, *conditions):
            if nonce := proven_nonce(entry, self._signer):
                written = datetime.fromisoformat(str(entry["at"])).replace(tzinfo=UTC)
                self.add("late" if self._now - written > _LATE else "sealed", entry, nonce=nonce)
        self.save()

    def save(self) -> None:
        if self._links:
            self._session.connection().execute(insert(Link), self._links)
            write_note(self._session, "tip", asdict(self.tip))
            self._links = []


def _entries(
    session: Session, *conditions: ColumnElement[bool], limit: int | None = None
) -> Sequence[Stored]:
    query = as_stored(LedgerEntry).where(*conditions).order_by(LedgerEntry.id).limit(limit)
    return session.execute(query).mappings().all()


def seal_new(store: Store, after: int = 0) -> None:
    """Seal the entries above this id that have no link. With none, it only reads."""
    while True:
        with store.peek() as session:
            signer = Signer.of(session)
            waiting = _entries(session, UNSEALED, LedgerEntry.id > after, limit=BATCH)
        # Each proof is checked under the lock. Here, one is enough to make it worth taking.
        if any(proven_nonce(entry, signer) for entry in waiting):
            with store.write() as session:
                _Extension(session).seal(LedgerEntry.id.in_([entry["id"] for entry in waiting]))
        if len(waiting) < BATCH:
            return
        after = waiting[-1]["id"]


def bring_up_to_date(store: Store) -> Tip:
    """Seal all that is new, and sign the tip with the key in use."""
    seal_new(store)
    with store.write() as session:
        extension = _Extension(session)
        extension.save()
    return extension.tip


def begin(session: Session) -> None:
    """Start a new chain, which takes every entry on trust as it now stands."""
    advisory_lock(session, "seal")
    session.execute(delete(Link))
    session.execute(delete(SignedNote))
    extension, after = _Extension(session), 0
    # Of entries with one proof, only the first keeps its nonce: a check takes a second for a copy.
    shared = select(LedgerEntry.proof, func.min(LedgerEntry.id)).group_by(LedgerEntry.proof)
    originals = dict(session.execute(shared.having(func.count(LedgerEntry.proof) > 1)).all())
    while entries := _entries(session, LedgerEntry.id > after, limit=BATCH):
        for entry in entries:
            nonce = str(entry["proof"] or "").partition(".")[0]
            is_first = originals.get(entry["proof"], entry["id"]) == entry["id"]
            extension.add("sealed", entry, nonce=nonce if nonce and is_first else None)
        extension.save()
        after = entries[-1]["id"]
    extension.save()


@contextmanager
def erasing(session: Session, which: ColumnElement[bool]) -> Iterator[ColumnElement[bool]]:
    """Record what the block blanks or deletes. It may touch the entries of the yielded condition.

    The record has each entry's digest as it was found, so one that had been altered still shows.
    """
    if session.scalar(select(LedgerEntry.id).where(which).limit(1)) is None:
        yield LedgerEntry.id.in_([])
        return
    extension = _Extension(session)
    ids = session.scalars(select(LedgerEntry.id).where(which).with_for_update()).all()
    these, their_links = LedgerEntry.id.in_(ids), Link.entry_id.in_(ids)
    extension.seal(these)
    salted = select(Link.entry_id, Link.salt).where(their_links).order_by(Link.position)
    salts = dict(session.execute(salted).all())
    found = {row["id"]: digest_of(row, salts.get(row["id"])) for row in _entries(session, these)}
    yield these
    session.flush()
    # With the key, a proof would confirm a guess at what was erased.
    session.execute(update(LedgerEntry).where(these).values(proof=None))
    session.execute(update(Link).where(their_links).values(salt=None))
    left = {entry["id"]: entry for entry in _entries(session, these)}
    for entry_id, digest in found.items():
        kind = "forgotten" if entry_id in left else "removed"
        extension.add(kind, left.get(entry_id), entry_id=entry_id, found=digest)
    extension.save()
