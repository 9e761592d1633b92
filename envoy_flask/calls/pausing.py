"""Pausing writes, and what a pause means for the calls that wait.

The gate denies whatever would start. A claim shares the lock that `pause` takes, so each claim
either commits before the pause does or sees it.
"""

from contextlib import suppress

from pydantic import Field
from sqlalchemy import select

from envoy_flask.calls.services import CallServices
from envoy_flask.db.store import Store, database_now, hold_policy
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.pause import Pause
from envoy_flask.db.tables.waiting import Waiting
from envoy_flask.errors import Conflict, Missing
from envoy_flask.forms import Form
from envoy_flask.person import Person

REASON_CHARS = 500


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
    waiting = select(Call).where(Call.has_status("pending"), Call.chat_id.is_not(None))
    if owner is not None:
        waiting = waiting.where(Call.owner == owner)
    with services.store.peek() as session:
        chat_ids = session.scalars(waiting.with_only_columns(Call.chat_id).distinct()).all()
    for chat_id in filter(None, chat_ids):
        with suppress(Missing), services.locked(chat_id) as tx:
            for call in tx.session.scalars(waiting.where(Call.chat_id == chat_id)).all():
                tx.touch(call)


def paused_owners(store: Store) -> list[str]:
    """Those whose own admins have paused them."""
    with store.peek() as session:
        return sorted(filter(None, session.scalars(select(Pause.owner))))


def holding(services: CallServices, call: Call | Waiting) -> Pause | None:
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
