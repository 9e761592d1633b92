"""The calls that wait for one person: counted, grouped by tool, filtered and paged in SQL."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from sqlalchemy import func, select

from envoy_flask.calls import approvals
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.waiting import Waiting
from envoy_flask.person import Person

PAGE_SIZE = 50
ROW_CHARS = 20_000
"""A larger call is shown in part, and is read whole on its own page."""


class Inbox:
    def __init__(
        self,
        services: CallServices,
        person: Person,
        tool: str | None,
        user_id: str | None,
        page: int,
    ) -> None:
        theirs = approvals.waits_for(services, person)
        kinds = Waiting.tool, Waiting.user_id, Waiting.user_name
        counting = select(*kinds, func.count().label("calls")).where(theirs).group_by(*kinds)
        filters = {key: value for key, value in (("tool", tool), ("user_id", user_id)) if value}
        # Groups go by name, so that no decision moves one.
        listing = select(Waiting).where(theirs).filter_by(**filters)
        listing = listing.order_by(Waiting.tool, *approvals.OLDEST_FIRST).limit(PAGE_SIZE)
        with services.store.read() as session:
            counts = session.execute(counting).all()
            self.sizes = Counter[str]()
            for each in counts:
                if tool in (None, each.tool) and user_id in (None, each.user_id):
                    self.sizes[each.tool] += each.calls
            self.total, self.matching = sum(each.calls for each in counts), self.sizes.total()
            self.pages = max(1, -(-self.matching // PAGE_SIZE))
            self.page = min(max(1, page), self.pages)
            self.rows = session.scalars(listing.offset((self.page - 1) * PAGE_SIZE)).all()
            small = Call.id.in_([row.id for row in self.rows if row.size <= ROW_CHARS])
            self.calls = {call.id: call for call in session.scalars(select(Call).where(small))}
        self.groups = [(key, list(rows)) for key, rows in groupby(self.rows, lambda row: row.tool)]
        self.tools = sorted({each.tool for each in counts} | ({tool} if tool else set()))
        names = {user_id: user_id} if user_id else {}
        names |= {each.user_id or "": each.user_name for each in counts}
        self.requesters = sorted(names.items(), key=lambda each: each[1].casefold())

    def after(self, row: Waiting) -> str | None:
        """The id of the call to show once this one is decided: the next, or else the one before."""
        at = self.rows.index(row)
        neighbours = [*self.rows[at + 1 : at + 2], *self.rows[max(at - 1, 0) : at]]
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
