"""Forgetting a person: their chats go, and what must stay no longer says that it was them.

It spans every owner, since a person may have moved or decided on another owner's calls.
"""

import logging
import secrets
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace

from sqlalchemy import delete, func, or_, select, update
from sqlalchemy.orm import Session

from envoy_flask.audit.copies import leave_copies
from envoy_flask.calls import direct
from envoy_flask.calls.services import CallServices
from envoy_flask.chats import commands
from envoy_flask.chats.services import ChatServices
from envoy_flask.db.seal import chain
from envoy_flask.db.states import CallState
from envoy_flask.db.store import Store
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.budget import Budget
from envoy_flask.db.tables.call import Call, Decision
from envoy_flask.db.tables.call_values import Output, Resolution
from envoy_flask.db.tables.change import Change, hold_history
from envoy_flask.db.tables.chat import Chat, Share
from envoy_flask.db.tables.credential import StoredCredential
from envoy_flask.db.tables.grant import Grant
from envoy_flask.db.tables.ledger import LedgerEntry, LedgerValue
from envoy_flask.db.tables.pause import Pause
from envoy_flask.db.tables.prompt import PromptVersion
from envoy_flask.db.tables.replay import Replay, erase_replays
from envoy_flask.db.tables.token import revoke_tokens_of
from envoy_flask.db.tables.undo import Undo
from envoy_flask.db.tables.usage import DailyUsage, spender_of
from envoy_flask.db.tables.webhook import Delivery, Muted
from envoy_flask.errors import Conflict, Missing, SetupError
from envoy_flask.tools.running import Outcome
from envoy_flask.usage import charging

log = logging.getLogger(__name__)

FORGOTTEN = "Forgotten person"
_BATCH = 500


@dataclass(frozen=True)
class Forgotten:
    chats: int
    ledger_entries: int


def forget(services: ChatServices, user_id: str) -> Forgotten:
    """Safe to repeat. Raises `Conflict`, to be tried again, while a call of theirs still runs."""
    # One random alias throughout, so that the ledger still tells one person from two.
    alias = f"forgotten-{secrets.token_hex(4)}"
    calls = services.of_calls
    with services.store.write() as session:
        revoke_tokens_of(session, user_id)
        session.execute(delete(Share).where(Share.reader == f"user:{user_id}"))
        for automation in session.scalars(select(Automation).filter_by(user_id=user_id)):
            hold_history(session, automation.owner)
            automation.user_id = automation.user_name = None
            automation.pause(session, "The admin it ran as is gone. It runs as whoever resumes it.")
        session.execute(delete(StoredCredential).filter_by(user_id=user_id))
        erase_replays(session, Replay.user_id == user_id)
        session.execute(delete(Muted).where(Muted.user_id == user_id))
        session.execute(delete(Delivery).where(Delivery.recipient == user_id))
        session.execute(
            delete(Grant).where(or_(Grant.user_id == user_id, Grant.giver_id == user_id))
        )
    erased = _erase_chats(services, user_id)
    direct.erase_callers_of(calls, user_id)
    _leave_others_calls(calls, user_id, alias)
    entries, broken = 0, None
    try:
        leave_copies(services, user_id)
        entries = _leave_ledger(services.store, user_id, alias)
    except chain.Broken as error:
        # An erasure that the seal does not record would look like tampering. The rest can go.
        broken = error
    _leave_outbox(services.store, user_id, alias)
    with services.store.write() as session:
        session.execute(update(Chat).filter_by(triggered_by=user_id).values(triggered_by=None))
        session.execute(delete(Undo).filter_by(user_id=user_id))
        _leave_history(session, user_id)
        _leave_usage(session, user_id)
    services.people.drop(user_id)
    if failed := services.catalog.registry.forget(user_id):
        raise Conflict(
            f"The plugin {failed[0]} failed to forget them, so they are only partly forgotten. "
            "The log has the cause: correct it, and try again."
        )
    services.catalog.known_tools.forget(user_id)
    is_log_empty = services.store.empty_log()
    if broken:
        raise SetupError(
            "They are only partly forgotten: the ledger still names them, and colleagues' copies "
            f"of their chats may too. {broken}. Then forget them again."
        ) from broken
    if not is_log_empty:
        raise Conflict(
            "They are forgotten, but SQLite's log still holds their text, because another "
            "connection is reading the database. Try again once it has finished."
        )
    log.info("Forgot a person: %d chats, %d ledger entries", erased, entries)
    return Forgotten(erased, entries)


def _erase_chats(services: ChatServices, user_id: str) -> int:
    with services.store.read() as session:
        chat_ids = session.scalars(select(Chat.id).where(Chat.user_id == user_id)).all()
    busy = [chat_id for chat_id in chat_ids if not commands.erase(services, chat_id)]
    if busy:
        raise Conflict(
            f"A call of theirs is still running in chat {busy[0]}, so they are only partly "
            "forgotten. Their chats are stopped: try again once it has ended."
        )
    return len(chat_ids)


def _leave_others_calls(services: CallServices, user_id: str, alias: str) -> None:
    caller = func.coalesce(Call.chat_id, Call.direct_id)
    decided = select(Call.id, caller).join(Decision).where(Decision.user_id == user_id)
    unknown = select(Call.id, caller, Call.followup).filter_by(state=CallState.RESOLVED)
    triggered = select(Call.id, Call.chat_id).join(Chat).where(Chat.triggered_by == user_id)
    with services.store.read() as session:
        touched = dict([*session.execute(decided), *session.execute(triggered)])
        for call_id, chat_id, followup in session.execute(unknown):
            if followup.resolution and followup.resolution.user_id == user_id:
                touched[call_id] = chat_id
    for call_id, chat_id in touched.items():
        with suppress(Missing), services.locked(chat_id) as tx:
            if call := tx.session.get(Call, call_id):
                _leave_call(call, user_id, alias)
                tx.touch(call)


def _leave_call(call: Call, user_id: str, alias: str) -> None:
    for decision in call.decisions:
        if decision.user_id != user_id:
            continue
        if not decision.approved:
            # The result quotes their reason, also in a copy, whose decision has none.
            bare = Outcome.error("declined", "declined", "An approver declined this call.")
            call.output, call.model_text = Output(result=bare.result), bare.model_text
        decision.user_id, decision.user_name, decision.reason = alias, FORGOTTEN, ""
    if call.origin.triggered_by == user_id:
        call.origin = replace(call.origin, triggered_by=None)
    if (found := call.followup.resolution) and found.user_id == user_id:
        anonymous = Resolution(found.happened, FORGOTTEN, alias)
        call.followup = replace(call.followup, resolution=anonymous)


def _leave_ledger(store: Store, user_id: str, alias: str) -> int:
    theirs = or_(LedgerEntry.user_id == user_id, LedgerEntry.actor_id == user_id)
    with store.read() as session:
        ids = session.scalars(select(LedgerEntry.id).where(theirs)).all()
    for start in range(0, len(ids), _BATCH):
        if start:
            store.give_way()
        some = LedgerEntry.id.in_(ids[start : start + _BATCH])
        with store.write() as session, chain.erasing(session, some) as these:
            batch = select(LedgerEntry).where(these)
            asked = batch.with_only_columns(LedgerEntry.call_id).filter_by(user_id=user_id)
            session.execute(delete(LedgerValue).where(LedgerValue.call_id.in_(asked)))
            for entry in session.scalars(batch).all():
                if entry.user_id == user_id:
                    entry.user_id, entry.user_name, entry.arguments = alias, FORGOTTEN, {}
                    entry.preview = entry.via = entry.request = entry.grounds = None
                if entry.actor_id == user_id:
                    entry.actor_id, entry.actor_name = alias, FORGOTTEN
                entry.reason = _finding_in(entry.reason) if entry.event == "resolved" else None
    return len(ids)


def _finding_in(resolution: str | None) -> str | None:
    """The first sentence, which Envoy wrote. It says whether the call took effect."""
    return resolution and resolution.partition(".")[0] + "."


def _leave_outbox(store: Store, user_id: str, alias: str) -> None:
    unsent = select(Delivery.id, Delivery.payload).where(Delivery.payload.is_not(None))
    with store.read() as session:
        ids = [
            delivery_id
            for delivery_id, payload in session.execute(unsent.execution_options(yield_per=_BATCH))
            if payload
            and "call" in (data := payload["data"])
            and user_id in (data["actor"], data["call"]["user_id"])
        ]
    for delivery_id in ids:
        with store.write() as session:
            delivery = session.get(Delivery, delivery_id, with_for_update=True)
            if delivery is None or delivery.payload is None:
                continue
            data = deepcopy(delivery.payload["data"]) | {"reason": None}
            if data["actor"] == user_id:
                data["actor"] = alias
            if data["call"]["user_id"] == user_id:
                data["call"] |= {"user_id": alias, "arguments": {}, "summary": None, "preview": []}
            delivery.payload = delivery.payload | {"data": data}


def _leave_history(session: Session, user_id: str) -> None:
    changes = update(Change).where(Change.actor_id == user_id)
    session.execute(changes.values(actor_id=None, actor_name=FORGOTTEN))
    pauses = update(Pause).where(Pause.actor_id == user_id)
    session.execute(pauses.values(actor_id=None, actor_name=FORGOTTEN))
    versions = update(PromptVersion).where(PromptVersion.author_id == user_id)
    session.execute(versions.values(author_id=None, author_name=FORGOTTEN))
    session.execute(update(Change).filter_by(kind="user", name=user_id).values(name=FORGOTTEN))
    for change in session.scalars(select(Change).filter_by(kind="caps")).all():
        if change.before and change.after and change.after["subject"] == spender_of(user_id):
            change.name = FORGOTTEN
            change.before = change.before | {"subject": None}
            change.after = change.after | {"subject": None}


def _leave_usage(session: Session, user_id: str) -> None:
    """The amounts stay, so that being forgotten resets no cap."""
    spender = spender_of(user_id)
    days = update(DailyUsage).where(DailyUsage.spender == spender)
    session.execute(days.values(user_name=FORGOTTEN, forgotten=True))
    session.execute(update(Budget).where(Budget.subject == spender).values(user_name=FORGOTTEN))
    charging.unlink_forgotten(session)
