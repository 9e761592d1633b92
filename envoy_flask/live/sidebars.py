"""What a sidebar lists, and which open pages show one that is out of date."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.idempotency import digest
from envoy_flask.db.tables.pause import Pause
from envoy_flask.host.callbacks import Host
from envoy_flask.person import Person

RECENT_CHATS = 30

# A change is stamped when its transaction begins, and seen when that commits.
_OVERLAP = timedelta(seconds=3)
# A deleted chat leaves no changed row, so each list is also read this often.
_RELIST_SECONDS = 10
# An automation's runs would crowd out the admin's own chats. Its page lists them.
_IS_LISTED = Chat.automation.is_(None)
_PENDING = select(Call.id, Call.revision).where(Call.has_status("pending"))
_RECENT = (
    select(Chat.id, Chat.title, (Chat.state == "waiting").label("is_waiting"), Chat.meanwhile)
    .where(Chat.user_id == bindparam("user"), Chat.owner == bindparam("owner"), _IS_LISTED)
    .order_by(Chat.active_at.desc())
    .limit(RECENT_CHATS)
)


def recent_chats(session: Session, person: Person) -> Sequence[Any]:
    return session.connection().execute(_RECENT, {"user": person.id, "owner": person.owner}).all()


def digest_of_chats(chats: Sequence[Any], pause: Pause | None = None) -> str:
    """The pause is part of it, since its banner is fetched with the sidebar."""
    return digest(repr((pause and pause.at, *map(tuple, chats))))[:16]


@dataclass(eq=False)
class OpenSidebar:
    person: Person
    nudge: Callable[[], None]
    """Tells the page to fetch its sidebar and its inbox again."""
    listed: str
    """Its `digest_of_chats`. The page supplies the first value, so that no change is missed."""
    is_fetching: bool = False
    """Its list differed at the last look, so it may have fetched a state that came in between."""
    relist_at: float = 0


class Sidebars:
    """It asks the database, so that a change in any process is noticed."""

    def __init__(self, store: Store, host: Host) -> None:
        self._store, self._host = store, host
        self._since: datetime | None = None
        self._changed: set[Any] = set()
        self._paused: set[tuple[str, datetime]] = set()
        self._pending: dict[tuple[str, int], Any] = {}

    def nudge_the_outdated(self, sidebars: Collection[OpenSidebar]) -> None:
        """Most turns leave the list as it is, and then no page fetches anything."""
        if not sidebars:
            return
        owners = {each.person.owner for each in sidebars}
        pauses = {owner: self._store.config(owner).pause for owner in owners}
        paused = {(owner, pause.at) for owner, pause in pauses.items() if pause}
        switched, self._paused = {owner for owner, _ in paused ^ self._paused}, paused
        with self._store.peek() as session:
            now = database_now(session)
            is_new = Chat.changed_at > (self._since or now) - _OVERLAP
            chats = select(Chat.id, Chat.revision, Chat.user_id).where(is_new, _IS_LISTED)
            changed = set(session.execute(chats))
            pending = self._pending_now(session)
            active = {row.user_id for row in changed - self._changed}
            due = {
                _key(each.person): each.person
                for each in sidebars
                if each.person.id in active
                or each.person.owner in switched
                or time.monotonic() >= each.relist_at
            }
            lists = {
                key: digest_of_chats(recent_chats(session, p), pauses[p.owner])
                for key, p in due.items()
            }
        calls = [pending.get(key) or self._pending[key] for key in pending.keys() ^ self._pending]
        self._since, self._changed, self._pending = now, changed, pending

        requesters = {call.user_id for call in calls}
        roles = {(call.owner, role) for call in calls for role in call.consent.roles}
        for sidebar in sidebars:
            person = sidebar.person
            listed = lists.get(_key(person), sidebar.listed)
            if _key(person) in lists:
                sidebar.relist_at = time.monotonic() + _RELIST_SECONDS
            is_unsure = sidebar.is_fetching and person.id in active
            sidebar.is_fetching, sidebar.listed = listed != sidebar.listed, listed
            is_concerned = person.id in requesters or self._may_be_asked(person, roles)
            if sidebar.is_fetching or is_unsure or is_concerned:
                sidebar.nudge()

    def _pending_now(self, session: Session) -> dict[tuple[str, int], Any]:
        """Only a call that has changed is read, since thousands may wait."""
        keys = {(call_id, revision) for call_id, revision in session.execute(_PENDING)}
        pending = {key: self._pending[key] for key in keys & self._pending.keys()}
        if fresh := [call_id for call_id, _ in keys - pending.keys()]:
            whose = _PENDING.add_columns(Call.owner, Call.user_id, Call.consent)
            rows = session.execute(whose.where(Call.id.in_(fresh)) if pending else whose)
            pending |= {(row.id, row.revision): row for row in rows}
        return pending

    def _may_be_asked(self, person: Person, roles: set[tuple[str, str]]) -> bool:
        return bool(roles) and (
            self._host.can_decide is not None
            or any((person.owner, role) in roles for role in person.roles)
        )


def _key(person: Person) -> tuple[str, str]:
    return person.owner, person.id
