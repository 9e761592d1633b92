"""Ending a pause, and letting the calls go on that nothing but the pause kept waiting."""

from datetime import datetime

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from envoy_flask.calls import credentials, pausing
from envoy_flask.calls.reconsidering import reconsider_approved
from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.pause import Pause
from envoy_flask.errors import NotAllowed
from envoy_flask.person import Person

_OPERATORS = "An operator has paused the whole installation. Only `envoy-flask resume` ends that."


def resume(services: CallServices, admin: Person | None) -> bool:
    """End the admin's owner's pause, or with no admin the operator's. False if there was none."""
    owner = admin.owner if admin else None
    with services.store.write(urgent=True) as session:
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
    pausing.redraw_cards(services, owner)
    credentials.wake(services, *([] if owner is None else [Call.owner == owner]))
    reconsider_approved(services, owner)
    return True


def _give_time_back(session: Session, ended: Pause, others: dict[str | None, datetime]) -> None:
    """Move each waiting call's expiry by the time paused. A pause that goes on does so later."""
    now = database_now(session)
    waiting = select(Call.id, Call.owner, Call.since, Call.deadline).order_by(Call.id)
    waiting = waiting.where(Call.has_status("pending"), Call.deadline > ended.at)
    if ended.owner is not None:
        waiting = waiting.where(Call.owner == ended.owner)
    moves = []
    for call_id, owner, since, deadline in session.execute(waiting):
        start, end = max(ended.at, since), others.get(owner) or others.get(None) or now
        if deadline and start < end:
            moves.append({"call": call_id, "old": deadline, "new": deadline + (end - start)})
    if moves:
        unchanged = update(Call).filter_by(id=bindparam("call"), deadline=bindparam("old"))
        session.connection().execute(unchanged.values(deadline=bindparam("new")), moves)
