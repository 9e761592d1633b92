"""Checking the ledger against its seal, a batch at a time, in one snapshot."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from envoy_flask.db.seal import chain
from envoy_flask.db.seal.entries import Stored, as_stored, digest_of, proven_nonce
from envoy_flask.db.seal.signing import Signer, read_note, write_note
from envoy_flask.db.store import Store, advisory_lock, database_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.seal import Link
from envoy_flask.errors import BadInput

_HEAD = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")


@dataclass(frozen=True)
class Check:
    at: datetime
    since: datetime | None
    head: str | None
    links: dict[str, int]
    """How many there are of each kind."""
    faults: int
    first_fault: str | None


def verify(store: Store, head: str | None = None) -> Check:
    """Seal what is new, check everything, and keep the result for `last_check`."""
    kept = None if head is None else _HEAD.fullmatch(head.strip())
    if head is not None and not kept:
        raise BadInput("That is not a head. Give the whole line that `ledger head` printed.")
    try:
        chain.bring_up_to_date(store)
        with store.read() as session:
            check = _check(session, kept)
    except chain.Broken as broken:
        check = _failed(store, str(broken))
    except OperationalError as error:
        # SQLite stores any bytes as text, and its driver gives this failure no code.
        if "Could not decode" not in str(error.orig):
            raise
        check = _failed(
            store, "The ledger or its seal holds text that is not UTF-8, put in by hand."
        )
    times = {"at": check.at.isoformat(), "since": check.since and check.since.isoformat()}
    with store.write() as session:
        advisory_lock(session, "seal")
        write_note(session, "check", asdict(check) | times)
    return check


def _failed(store: Store, fault: str) -> Check:
    with store.peek() as session:
        return Check(database_now(session), None, None, {}, 1, fault)


def last_check(session: Session) -> Check | None:
    if (note := read_note(session, "check")) is None:
        return None
    for name in ("at", "since"):
        note[name] = note[name] and datetime.fromisoformat(note[name])
    return Check(**note)


def _check(session: Session, kept: re.Match[str] | None) -> Check:
    now, tip = database_now(session), chain.tip_of(session)
    if tip is None:
        raise chain.Broken
    kinds: Counter[str] = Counter()
    count, first = 0, None
    for faults in (_of_chain(session, tip, kinds), _of_additions(session), _of_head(session, kept)):
        for fault in faults:
            count, first = count + 1, first or fault
    return Check(now, tip.began, tip.head, dict(kinds), count, first)


def _of_chain(session: Session, tip: chain.Tip, kinds: Counter[str]) -> Iterator[str]:
    position, previous = 0, ""
    batch = as_stored(Link).order_by(Link.position).limit(chain.BATCH)
    links = session.execute(batch).mappings().all()
    while links:
        for link in links:
            if link["chain"] != chain.chained(previous, link):
                near = f", at entry {link['entry_id']}" if link["entry_id"] else ""
                yield f"The seal was altered after its link {position}{near}."
            position, previous = link["position"], link["chain"]
            kinds[str(link["kind"])] += 1
        yield from _of_entries(session, [link for link in links if link["entry_id"] is not None])
        links = session.execute(batch.where(Link.position > position)).mappings().all()
    if (position, previous) != (tip.position, tip.chain):
        yield f"The seal was rewritten, or cut off after its link {position}."


def _of_entries(session: Session, links: Sequence[Stored]) -> Iterator[str]:
    ids = [link["entry_id"] for link in links]
    rows = session.execute(as_stored(LedgerEntry).where(LedgerEntry.id.in_(ids))).mappings()
    entries = {entry["id"]: entry for entry in rows}
    histories: dict[int, list[Stored]] = defaultdict(list)
    of_them = as_stored(Link).where(Link.entry_id.in_(ids)).order_by(Link.position)
    for row in session.execute(of_them).mappings():
        histories[row["entry_id"]].append(row)
    for link in links:
        history = histories[entry_id := link["entry_id"]]
        is_first = link["position"] == history[0]["position"]
        if is_first and (fault := _fault_of(entries.get(entry_id), history)):
            yield f"Entry {entry_id} {fault}."


def _fault_of(entry: Stored | None, history: Sequence[Stored]) -> str | None:
    digest = None
    for link in history:
        if link["found"] != digest:
            return f"was {'changed' if digest else 'added'} by hand before it was {link['kind']}"
        digest = link["digest"]
    if entry is None:
        return "was deleted by hand" if digest else None
    if digest is None:
        return "was put back after retention had removed it"
    return None if digest_of(entry, history[-1]["salt"]) == digest else "was changed"


def _of_additions(session: Session) -> Iterator[str]:
    signer = Signer.of(session)
    unsealed = as_stored(LedgerEntry).where(chain.UNSEALED).order_by(LedgerEntry.id)
    for entry in session.execute(unsealed.execution_options(yield_per=chain.BATCH)).mappings():
        # A proven entry has been committed since the sealing, unless its id is one of nobody's.
        if entry["id"] <= 0 or not proven_nonce(entry, signer):
            yield f"Entry {entry['id']} was added by hand, or changed before it was sealed."
    twice = select(func.min(Link.entry_id), func.max(Link.entry_id)).where(Link.nonce.is_not(None))
    twice = twice.group_by(Link.nonce).having(func.count() > 1)
    for one, other in session.execute(twice.execution_options(yield_per=chain.BATCH)):
        yield f"Entry {other} and entry {one} are the same: one is a copy made by hand."


def _of_head(session: Session, kept: re.Match[str] | None) -> Iterator[str]:
    if kept and session.scalar(select(Link.chain).filter_by(position=int(kept[1]))) != kept[2]:
        yield (
            "The seal does not contain that head: its newest entries were cut off, it was begun "
            "again, or the head is another ledger's."
        )
