"""The calls that wait for one person, filtered and a page at a time."""

from collections.abc import Sequence

from sqlalchemy import select

from envoy_flask.calls import approvals
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.person import Person

PAGE_SIZE = 50


class Inbox:
    def __init__(
        self, waiting: Sequence[Call], tool: str | None, user_id: str | None, page: int
    ) -> None:
        self._matching = [
            call
            for call in waiting
            if tool in (None, call.tool) and user_id in (None, call.user_id)
        ]
        self.total, self.matching = len(waiting), len(self._matching)
        self.pages = max(1, -(-self.matching // PAGE_SIZE))
        self.page = min(max(1, page), self.pages)
        self.calls = self._matching[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]
        self.tools = sorted({call.tool for call in waiting} | ({tool} if tool else set()))
        names = {user_id: user_id} if user_id else {}
        names |= {call.user_id or "": call.user_name for call in waiting}
        self.requesters = sorted(names.items(), key=lambda each: each[1].casefold())

    def after(self, call: Call) -> str | None:
        """The id of the call to show once this one is decided: the next, or else the one before."""
        at = self._matching.index(call)
        neighbours = [*self._matching[at + 1 : at + 2], *self._matching[max(at - 1, 0) : at]]
        return neighbours[0].id if neighbours else None


def decided_by(services: CallServices, person: Person, call_ids: Sequence[str]) -> list[Call]:
    """Those of these calls that the person has decided on and may still see."""
    if not call_ids:
        return []
    named = select(Call).where(Call.id.in_(call_ids[:PAGE_SIZE]))
    with services.store.read() as session:
        calls = session.scalars(named.order_by(Call.created_at, Call.position)).all()
    return [
        call
        for call in calls
        if any(each.user_id == person.id for each in call.decisions)
        and approvals.may_see(services, person, call)
    ]
