"""Who belongs to an owner: the host's list if it gives one, else those whom Envoy has seen."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import delete, select

from envoy_flask.db.store import Store, advisory_lock
from envoy_flask.db.tables.grant import end_lapsed, lapsed_grants
from envoy_flask.db.tables.member import Member
from envoy_flask.host.callbacks import Host
from envoy_flask.person import Person

_REMEMBERED = 10_000


class People:
    def __init__(self, host: Host, store: Store) -> None:
        self._host = host
        self._store = store
        self._noted: dict[str, Person] = {}

    def note(self, person: Person) -> None:
        """Record a visit. Touches the database only if the person has changed since last time."""
        seen = replace(person, user=None)
        if self._noted.get(person.id) == seen:
            return
        self.end_lapsed_grants(person.id, person)
        if not self._host.users:
            with self._store.write() as session:
                advisory_lock(session, f"member:{person.id}")
                roles = sorted(person.roles)
                session.merge(Member(owner=person.owner, user_id=person.id, roles=roles))
        if len(self._noted) >= _REMEMBERED:
            self._noted.clear()
        self._noted[person.id] = seen

    def end_lapsed_grants(self, giver_id: str, giver: Person | None) -> None:
        """`giver` is freshly loaded, or None if they have no access."""
        host_decides = self._host.can_decide is not None
        with self._store.peek() as session:
            lapsed = lapsed_grants(session, giver_id, giver, host_decides=host_decides)
        if lapsed:
            with self._store.write() as session:
                end_lapsed(session, lapsed)

    def drop(self, user_id: str) -> None:
        with self._store.write() as session:
            session.execute(delete(Member).where(Member.user_id == user_id))
        self._noted.pop(user_id, None)

    def unheld(self, owner: str, roles: Collection[str], but_for: Collection[str]) -> set[str]:
        """Those of the roles that no other member is known to hold. Loads as few as it can."""
        missing = set(roles)
        if self._host.users:
            people = map(self._host.admit_quietly, self._host.users(owner))
        else:
            with self._store.read() as session:
                seen = session.execute(select(Member.user_id, Member.roles).filter_by(owner=owner))
                members = seen.all()
            likely = (id for id, held in members if held is None or not missing.isdisjoint(held))
            people = map(self._host.load, likely)
        for person in people:
            if person and person.owner == owner and person.id not in but_for:
                missing -= person.roles
            if not missing:
                break
        return missing

    def of(self, owner: str) -> list[Person]:
        """Each freshly loaded, by name. Needs an app context."""
        if self._host.users:
            found = [self._host.admit_quietly(user) for user in self._host.users(owner)]
        else:
            with self._store.read() as session:
                ids = session.scalars(select(Member.user_id).where(Member.owner == owner)).all()
            found = [self._host.load(user_id) for user_id in ids]
        members = [person for person in found if person and person.owner == owner]
        return sorted(members, key=lambda person: person.name.casefold())
