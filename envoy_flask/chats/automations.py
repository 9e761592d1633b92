"""Starting an automation's runs. A run, its key and the next time are stored in one commit."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from envoy_flask.catalog.definitions import AutomationDefinition
from envoy_flask.catalog.schedules import next_times
from envoy_flask.chats import commands, runs, sending, stopping
from envoy_flask.chats.services import ChatServices
from envoy_flask.chats.turns import ChatTransaction
from envoy_flask.db.store import OUTAGES, database_now
from envoy_flask.db.tables.automation import Automation, Run
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.idempotency import IdempotencyKey, Repeated
from envoy_flask.db.transactions import Superseded
from envoy_flask.errors import BadInput, Conflict, LimitReached, Missing, Refusal
from envoy_flask.person import Person

log = logging.getLogger(__name__)

_GONE = (
    "The person it runs as no longer has access, or is no longer an admin. "
    "It runs as whoever resumes it."
)


def get(services: ChatServices, owner: str, key: str) -> Automation:
    with services.store.read() as session:
        automation = session.get(Automation, (owner, key))
    if automation is None:
        raise Missing(f"There is no automation {key[:100]!r}.")
    return automation


def owner_of(services: ChatServices, key: str) -> str:
    with services.store.read() as session:
        owners = session.scalars(select(Automation.owner).filter_by(key=key).limit(2)).all()
    if not owners:
        raise Missing(f"There is no automation {key[:100]!r}.")
    if owners[1:]:
        raise BadInput(f"Several owners have an automation {key!r}. Name one with owner=.")
    return owners[0]


def person_of_run(services: ChatServices, chat_id: str) -> str:
    with services.store.read() as session:
        return session.scalar(select(Chat.user_id).filter_by(id=chat_id)) or ""


def trigger(
    services: ChatServices,
    owner: str,
    key: str,
    how: str,
    given: Any = None,
    idempotency_key: str | None = None,
    by: str | None = None,
) -> str:
    """Start a run for the user `by`, and give its chat's id. Needs an app context."""
    automation = get(services, owner, key)
    text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False, default=str)
    text = "" if given is None else text
    commands.check_length(services.settings, "The input is", text)
    once = IdempotencyKey.of(idempotency_key, ["run", owner, key], given)
    with services.store.read() as session:
        if once and (earlier := once.earlier(session)):
            return earlier
    try:
        return _start(services, automation, how, text, once, by)
    except Repeated as repeated:
        return repeated.made
    except Superseded:
        raise Conflict("The automation was changed at this moment. Try again.") from None


def run_due(services: ChatServices) -> None:
    """Called every few seconds in each process."""
    with services.store.read() as session:
        due = session.scalars(select(Automation).where(Automation.next_at <= Clock())).all()
    for automation in due:
        with services.app_context(), suppress(Superseded):
            try:
                _start(services, automation, "schedule", "", None, None)
            except (Superseded, *OUTAGES):
                raise
            except Refusal as refusal:
                _skip(services, automation, refusal.message)
            except Exception:
                log.exception("The automation %s could not start", automation.key)
                _skip(services, automation, "The log has the cause.")


def pause(services: ChatServices, admin: Person, key: str) -> None:
    with services.store.write() as session:
        hold_history(session, admin.owner)
        row = session.get(Automation, (admin.owner, key), with_for_update=True)
        if row and not row.paused:
            was = AutomationDefinition.trusted(row).model_dump()
            now = was | {"paused": True}
            record_change(session, admin.owner, admin, "automation", key, was, now, "paused")
            row.paused, row.paused_reason, row.next_at = True, None, None


def latest_runs(
    services: ChatServices, admin: Person, key: str, limit: int
) -> Sequence[runs.Listed]:
    get(services, admin.owner, key)
    with services.store.read() as session:
        return runs.latest(session, admin, key, limit)


def stop_run(services: ChatServices, admin: Person, key: str, chat_id: str) -> None:
    """A run that has ended is left alone: what its chat does afterwards is its person's own."""
    its = select(Run.chat_id).filter_by(owner=admin.owner, automation=key, chat_id=chat_id)
    theirs = (Chat.id.in_(its), Chat.of(admin) | runs.managed_by(admin))
    with services.store.read() as session:
        is_under_way = session.scalar(select(runs.IS_UNDER_WAY).select_from(Chat).where(*theirs))
    if is_under_way is None:
        raise Missing("There is no such run among those that you started or took over.")
    if is_under_way:
        stopping.stop(services, admin, chat_id, is_theirs=False)


def _start(
    services: ChatServices,
    automation: Automation,
    how: str,
    text: str,
    once: IdempotencyKey | None,
    by: str | None,
) -> str:
    if automation.paused:
        raise Conflict(f"The automation is paused. {automation.paused_reason or ''}".strip())
    person = services.host.load(automation.user_id or "")
    if person is None or person.owner != automation.owner or not person.is_admin:
        with services.store.write() as session:
            hold_history(session, automation.owner)
            row = _lock_unchanged(session, automation)
            row.pause(session, _GONE)
            runs.settle(session, row, runs.begin(session, row, how, None), "failed", _GONE)
        raise Conflict(f"The automation is paused. {_GONE}")
    new = commands.NewChat(assistant=automation.assistant)
    chat = commands.planned(services, person, new, "automation")
    chat.automation, chat.trigger, chat.triggered_by = automation.key, how, by
    with services.transactions.creating(ChatTransaction, chat) as tx:
        row = _lock_unchanged(tx.session, automation)
        if once and (earlier := once.claim(tx.session)):
            raise Repeated(earlier)
        if how == "schedule":
            _move_on(row, automation.next_at, tx.now)
        _require_room(tx)
        run = runs.begin(tx.session, row, how, chat.id)
        tx.chat.title = runs.title(row.key, run.number)
        sending.start_turn(tx, row.message, (), sending.Context(text, "input" if text else None))
        if once:
            once.keep(tx.session, chat.id)
    return chat.id


def _lock_unchanged(session: Session, read: Automation) -> Automation:
    """A run must never pair one admin's message with another's rights."""
    row = session.get(Automation, (read.owner, read.key), with_for_update=True)
    names = ("user_id", "assistant", "message", "paused")
    if row is None or any(getattr(row, name) != getattr(read, name) for name in names):
        raise Superseded
    return row


def _move_on(row: Automation, due_at: datetime | None, now: datetime) -> None:
    """Schedule from now, not from the due time, so that downtime causes one run and not many."""
    if row.next_at != due_at or not row.schedule:
        raise Superseded
    row.next_at = next(iter(next_times(row.schedule, row.timezone, now, 1)), None)


def _skip(services: ChatServices, automation: Automation, error: str) -> None:
    with services.store.write() as session:
        hold_history(session, automation.owner)
        row = _lock_unchanged(session, automation)
        _move_on(row, automation.next_at, database_now(session))
        runs.settle(session, row, runs.begin(session, row, "schedule", None), "failed", error)


def _require_room(tx: ChatTransaction) -> None:
    limit = tx.settings.max_open_runs
    its = select(Chat.id).filter_by(owner=tx.chat.owner, automation=tx.chat.automation)
    if tx.session.scalar(its.where(Chat.state == "responding").offset(limit - 1)):
        raise LimitReached(f"{limit} runs are under way, which is the limit (ENVOY_MAX_OPEN_RUNS).")
