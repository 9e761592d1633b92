"""Telling approvers that calls wait: one message for a burst, and one reminder before expiry.
And telling a requester how a detached call ended, and admins that Envoy paused an automation.

The outbox holds only the calls' ids. A message is written as it is sent, from those that still
wait, so that nothing decided or forgotten meanwhile is told.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select, update

from envoy_flask.audit import channels, mail, outbox
from envoy_flask.audit.webhooks import secret_of
from envoy_flask.calls import approvals
from envoy_flask.calls.services import CallServices
from envoy_flask.chats.turns import ENDED
from envoy_flask.db.store import OUTAGES, advisory_lock, database_now
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.webhook import CHANNEL, Delivery, Muted, Webhook
from envoy_flask.live.display import in_a_line
from envoy_flask.person import Person

log = logging.getLogger(__name__)

_LISTED = 10
_PAUSED = "automation.paused"
_UNTOLD = select(Automation).where(Automation.is_pause_untold)
_AT_ONCE = 1000
_LONGEST_LEAD = timedelta(hours=1)
_WAITING = select(Call).where(Call.has_status("pending")).order_by(Call.created_at, Call.position)


def gather(services: CallServices) -> None:
    """Put what is due in the outbox. Needs an app context."""
    due = select(Call.owner).where(Call.has_status("pending"), Call.due_at <= Clock()).distinct()
    with services.store.read() as session:
        rooms = session.scalars(select(Webhook).where(Webhook.topic == CHANNEL)).all()
        owners = session.scalars(due).all() if rooms or services.settings.smtp_url else []
        pausing = session.scalars(_UNTOLD.with_only_columns(Automation.owner).distinct()).all()
    work = [(_gather, owner) for owner in owners] + [(_gather_pauses, owner) for owner in pausing]
    for tell, owner in work:
        try:
            tell(services, owner, [room for room in rooms if room.owner in (None, owner)])
        except OUTAGES:
            raise
        except Exception:
            # The host's list of one owner's users must not hold up the others' messages.
            log.exception("The approvers of owner %s could not be told", owner)
            services.db.session.rollback()


def _gather(services: CallServices, owner: str, rooms: Sequence[Webhook]) -> None:
    # Include calls that are not due yet, so that a burst makes one message.
    untold = (Call.due_at <= Clock()) | (Call.due_at.is_not(None) & (Call.notices == 0))
    with services.store.read() as session:
        calls = session.scalars(_WAITING.where(Call.owner == owner, untold).limit(_AT_ONCE)).all()
    audiences = list(_audiences(services, owner, rooms, calls))
    with services.store.write() as session:
        advisory_lock(session, f"notices:{owner}")
        now, ours = database_now(session), set()
        free = select(Call.id, Call.due_at).where(
            Call.has_status("pending"), Call.id.in_([call.id for call in calls])
        )
        due = dict(session.execute(free.with_for_update(skip_locked=True)).all())
        for call in calls:
            if due.get(call.id) == call.due_at:
                ours.add(call.id)
                sent = {"notices": call.notices + 1, "due_at": _reminder_time(call, now)}
                session.execute(update(Call).where(Call.id == call.id).values(sent))
        for queue, recipient, theirs in audiences:
            for kind, is_reminder in (("approval.waiting", False), ("approval.reminder", True)):
                ids = [c.id for c in theirs if c.id in ours and bool(c.notices) == is_reminder]
                if ids:
                    payload = {"type": kind, "calls": ids, "data": {}}
                    outbox.add(session, queue, payload, recipient=recipient)


def _gather_pauses(services: CallServices, owner: str, rooms: Sequence[Webhook]) -> None:
    people = services.people.of(owner) if services.settings.smtp_url else ()
    admins = [person.id for person in people if person.is_admin and person.email]
    with services.store.write() as session:
        for row in session.scalars(_UNTOLD.filter_by(owner=owner).with_for_update()).all():
            row.is_pause_untold = False
            payload = {"type": _PAUSED, "owner": owner, "automation": row.key, "data": {}}
            for admin in admins:
                if not session.get(Muted, admin):
                    outbox.add(session, None, payload, recipient=admin)
            for room in rooms:
                if room.role in (None, "", "admin"):
                    outbox.add(session, room.id, payload)


def _audiences(
    services: CallServices, owner: str, rooms: Sequence[Webhook], calls: Sequence[Call]
) -> Iterator[tuple[str | None, str | None, list[Call]]]:
    for room in rooms:
        yield room.id, None, [call for call in calls if _concerns(room, call)]
    for person in services.people.of(owner) if services.settings.smtp_url else ():
        if person.email:
            yield None, person.id, _for_person(services, person, calls)


def _concerns(room: Webhook, call: Call) -> bool:
    """Channels get only calls that wait for a role, not those that wait for their requester."""
    return (
        room.role in call.awaited if room.role else call.awaits_role or call.origin.via is not None
    )


def _for_person(services: CallServices, person: Person, calls: Sequence[Call]) -> list[Call]:
    theirs = [call for call in calls if approvals.roles_to_approve(services, person, call)]
    if not theirs:
        return []
    with services.store.read() as session:
        return [] if session.get(Muted, person.id) else theirs


def _reminder_time(call: Call, now: datetime) -> datetime | None:
    if call.notices or call.deadline is None:
        return None
    return call.deadline - min((call.deadline - now) / 4, _LONGEST_LEAD)


def send_email(services: CallServices, delivery: Delivery) -> None:
    person = services.host.load(delivery.recipient or "")
    if person and person.email:
        if delivery.type == ENDED:
            message = _ending(services, person, delivery)
        else:
            calls = _for_person(services, person, _calls_of(services, delivery))
            message = _message(services, delivery, calls)
        if message:
            subject, text = message
            footer = f"To stop these emails: {services.transactions.link('/notifications')}"
            body = f"{text}\n\n{footer}\n"
            mail.send(services.settings, person.email, subject, body, delivery.message_id)


def _ending(services: CallServices, person: Person, delivery: Delivery) -> tuple[str, str] | None:
    with services.store.read() as session:
        call = session.get(Call, (delivery.payload or {})["calls"][0])
        if not (call and call.chat_id and call.owner == person.owner):
            return None
        if session.get(Muted, person.id):
            return None
    link = services.transactions.link(f"/chats/{call.chat_id}")
    return f"Your call has ended: {call.status}", f"{_line(call)}\n\nOpen the chat: {link}"


def send_to_channel(services: CallServices, room: Webhook, delivery: Delivery) -> None:
    calls = [call for call in _calls_of(services, delivery) if _concerns(room, call)]
    if message := _message(services, delivery, calls):
        channels.send(secret_of(room, services.keyring()), *message)


def _calls_of(services: CallServices, delivery: Delivery) -> Sequence[Call]:
    payload: dict[str, Any] = delivery.payload or {}
    with services.store.read() as session:
        return session.scalars(_WAITING.where(Call.id.in_(payload.get("calls", ())))).all()


def _message(
    services: CallServices, delivery: Delivery, calls: Sequence[Call]
) -> tuple[str, str] | None:
    """A subject, with no user's text in it, and a body. None if no call still waits."""
    link = services.transactions.link
    if delivery.type == "webhook.test":
        return "A test from Envoy", f"Calls that wait will be announced here.\n{link('/approvals')}"
    if delivery.type == _PAUSED and delivery.payload:
        key = delivery.payload["automation"]
        text = f"Envoy paused {channels.inert(key)}. It does not run until an admin resumes it."
        return "An automation is paused", f"{text}\n\nSee why: {link(f'/automations/{key}')}"
    if not calls:
        return None
    subject = f"{len(calls)} calls wait" if len(calls) > 1 else "A call waits"
    subject += " for approval"
    if delivery.type == "approval.reminder":
        subject = f"Reminder: {subject.lower()}, and will soon expire"
    lines = [_line(call) for call in calls[:_LISTED]]
    if len(calls) > _LISTED:
        lines.append(f"and {len(calls) - _LISTED} more")
    page = "/approvals" if len(calls) > 1 else f"/approvals/{calls[0].id}"
    return subject, "\n".join([*lines, "", f"Sign in to decide: {link(page)}"])


def _line(call: Call) -> str:
    what = channels.inert(call.summary or f"{call.tool} {in_a_line(call.shown_arguments)}")
    expiry = f", expires {call.deadline:%Y-%m-%d %H:%M} UTC" if call.deadline else ""
    return f"• {what} (asked by {channels.inert(call.asker)}{expiry})"
