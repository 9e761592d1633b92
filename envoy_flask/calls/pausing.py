"""Pausing writes, and what a pause means for the calls that wait.

The gate denies whatever would start. A claim shares the lock that `pause` takes, so each claim
either commits before the pause does or sees it.
"""

from pydantic import Field
from sqlalchemy import select, update

from envoy_flask.calls import backlogs
from envoy_flask.calls.services import CallServices
from envoy_flask.catalog.toolbox import Toolbox
from envoy_flask.db.store import Store, database_now, hold_policy
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.pause import Pause
from envoy_flask.db.tables.waiting import Waiting
from envoy_flask.errors import Conflict
from envoy_flask.forms import Form
from envoy_flask.person import Person

REASON_CHARS = 500
_CHATS_AT_ONCE = 500


class PauseRequest(Form):
    reason: str = Field("", max_length=REASON_CHARS, description="Shown to all but visitors.")


def pause(services: CallServices, admin: Person | None, reason: str) -> None:
    """With no admin, for every owner. Pausing again changes no more than the reason."""
    owner, reason = admin.owner if admin else None, " ".join(reason.split())
    with services.store.write(urgent=True) as session:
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
    redraw_cards(services, owner)


def redraw_cards(services: CallServices, owner: str | None) -> None:
    """Have open chats take away their Approve buttons, or bring them back."""
    backlogs.in_background(services, lambda: _redraw(services.store, owner))


def _redraw(store: Store, owner: str | None) -> None:
    """`Transaction.touch` for many chats at a time. Open pages find it when they next poll."""
    is_pending = Call.has_status("pending")
    waiting = select(Call.chat_id).where(is_pending, Call.chat_id.is_not(None)).distinct()
    with store.peek() as session:
        theirs = waiting if owner is None else waiting.filter_by(owner=owner)
        chat_ids = session.scalars(theirs).all()
    its_chats = select(Chat.revision).where(Chat.id == Call.chat_id).scalar_subquery()
    for start in range(0, len(chat_ids), _CHATS_AT_ONCE):
        batch = chat_ids[start : start + _CHATS_AT_ONCE]
        with store.write() as session:
            run = session.connection().execute
            chats, calls = Chat.id.in_(batch), Call.chat_id.in_(batch) & is_pending
            # Locked by id, as `locked_together` and `resume` do, so that neither can deadlock.
            for key, which in ((Chat.id, chats), (Call.id, calls)):
                run(select(key).where(which).order_by(key).with_for_update(key_share=True))
            run(update(Chat).where(chats).values(revision=Chat.revision + 1))
            run(update(Call).where(calls).values(revision=its_chats))


def paused_owners(store: Store) -> list[str]:
    """Those whose own admins have paused them."""
    with store.peek() as session:
        return sorted(filter(None, session.scalars(select(Pause.owner))))


def holding(services: CallServices, call: Call | Waiting) -> Pause | None:
    """The pause that keeps this call from going on, if there is one and the call acts."""
    config = services.store.config(call.owner)
    if config.pause is None:
        return None
    inventory = services.catalog.inventory(call.owner, call.user_id)
    tool = inventory.tools.get(call.tool)
    return config.pause if tool is None or Toolbox(inventory, config.rules).acts(tool) else None


def require_none(services: CallServices, person: Person, call: Call) -> None:
    """Before a person lets a call go on. Should a pause begin just after, the claim denies it."""
    if found := holding(services, call):
        why = found.explained(to_visitor=person.is_visitor)
        raise Conflict(f"This call has to wait, and can only be declined for now. {why}")
