"""Pausing and resuming writes, and what a pause means for the calls that wait.

The gate denies whatever would start. A claim shares the lock that `pause` takes, so each claim
either commits before the pause does or sees it.
"""

from datetime import datetime

from pydantic import Field
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import Store, database_now, hold_policy
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.pause import Pause
from envoy_flask.errors import Conflict, NotAllowed
from envoy_flask.forms import Form
from envoy_flask.person import Person

REASON_CHARS = 500
_OPERATORS = "An operator has paused the whole installation. Only `envoy-flask resume` ends that."


class PauseRequest(Form):
    reason: str = Field("", max_length=REASON_CHARS, description="Shown to all but visitors.")


def pause(store: Store, admin: Person | None, reason: str) -> None:
    """With no admin, for every owner. Pausing again changes no more than the reason."""
    owner, reason = admin.owner if admin else None, " ".join(reason.split())
    with store.write(urgent=True) as session:
        hold_history(session, owner)
        hold_policy(session, owner)
        row = session.scalar(select(Pause).filter_by(owner=owner))
        if row is None:
            row = Pause(owner=owner, at=database_now(session), actor_id=admin and admin.id)
            row.actor_name, row.reason = admin.name if admin else "An operator", reason
            session.add(row)
            record_change(session, owner, admin, "pause", "", None, {"reason": reason}, "began")
        elif reason:
            before, row.reason = {"reason": row.reason}, reason
            record_change(session, owner, admin, "pause", "", before, {"reason": reason})


def resume(store: Store, admin: Person | None) -> bool:
    """End the admin's owner's pause, or with no admin the operator's. False if there was none."""
    owner = admin.owner if admin else None
    with store.write(urgent=True) as session:
        # Resumptions take turns, since each counts on the other pauses to give time back.
        hold_history(session, None)
        hold_history(session, owner)
        pauses = {row.owner: row for row in session.scalars(select(Pause))}
        if (row := pauses.pop(owner, None)) is None:
            if None in pauses:
                raise NotAllowed(_OPERATORS)
            return False
        _give_time_back(session, row, {key: other.at for key, other in pauses.items()})
        session.delete(row)
        record_change(session, owner, admin, "pause", "", {"reason": row.reason}, None, "ended")
    return True


def paused_owners(store: Store) -> list[str]:
    """Those whose own admins have paused them."""
    with store.peek() as session:
        return sorted(filter(None, session.scalars(select(Pause.owner))))


def _give_time_back(session: Session, ended: Pause, others: dict[str | None, datetime]) -> None:
    """Move each waiting call's expiry by the time paused. A pause that goes on does so later."""
    now = database_now(session)
    waiting = select(Call.id, Call.owner, Call.since, Call.deadline).order_by(Call.id)
    waiting = waiting.where(Call.has_status("pending"), Call.deadline > ended.at)
    if ended.owner is not None:
        waiting = waiting.where(Call.owner == ended.owner)
    for call_id, owner, since, deadline in session.execute(waiting).all():
        start, end = max(ended.at, since), others.get(owner) or others.get(None) or now
        if deadline and start < end:
            unchanged = update(Call).filter_by(id=call_id, deadline=deadline)
            session.execute(unchanged.values(deadline=deadline + (end - start)))


def holding(services: CallServices, call: Call) -> Pause | None:
    """The pause that keeps this call from going on, if there is one and the call acts."""
    config = services.store.config(call.owner)
    if config.pause is None:
        return None
    tool = services.catalog.inventory(call.owner, call.user_id).tools.get(call.tool)
    is_harmless = tool and tool.access == "read" and not tool.safeguards.sends
    if is_harmless and not any(rule.sends for rule in config.rules.get(call.tool, ())):
        return None
    return config.pause


def require_none(services: CallServices, person: Person, call: Call) -> None:
    """Before a person lets a call go on. Should a pause begin just after, the claim denies it."""
    if found := holding(services, call):
        why = found.explained(to_visitor=person.is_visitor)
        raise Conflict(f"This call has to wait, and can only be declined for now. {why}")
