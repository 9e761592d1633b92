"""Taking a call back: a new call by whoever asks, and news of it for the first one's card."""

from contextlib import suppress
from dataclasses import replace

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from envoy_flask import exact_json
from envoy_flask.calls import direct, intake
from envoy_flask.calls.approvals import NO_SUCH_CALL
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import UndoState
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.undo import Undo
from envoy_flask.errors import Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.providers.messages import CallRequest

_NONE_KEPT = "This call has no undo. Its tool gave none, or it has passed its retention."
_FOR_MODEL = {
    "ok": "A person has undone it, through a call of {tool}{edited}. Do not repeat either unasked.",
    "unknown": "A person tried to undo it through {tool}{edited}, which may or may not have acted.",
}


def undo(
    services: CallServices, person: Person, call_id: str, last_seen: str | None = None
) -> Call:
    """Make the call that takes this one back.

    `last_seen` is the id of the last attempt that a page showed, or empty. With it, a double click
    makes one call even if that is denied before the second click arrives.
    """
    with services.store.read() as session:
        plan = _find(session, person, call_id)
    _require_open(plan, last_seen)
    if plan.assistant and not person.is_admin:
        # They may have no other way to its toolset. The gate still checks the toolset's roles.
        services.catalog.check_assistant(person, plan.assistant)
    else:
        services.catalog.plan_calls(person, plan.toolset)
    asked = CallRequest("", plan.tool, exact_json.dumps(plan.arguments))
    with direct.admitted_caller(services, person, plan.toolset) as caller:
        new = intake.gather_one(services, caller, asked, plan.trust)
    if new.columns.get("plugin") != plan.plugin:
        raise Conflict(f"The tool that undoes this call, {plan.tool}, is not available now.")
    direct.store_if_new(services, caller)
    with services.locked(caller.id) as tx:
        # Two people are two callers, so it is this row's lock that lets only one of them through.
        _require_open(tx.session.get(Undo, call_id, with_for_update=True), plan.state.attempt)
        direct.require_room(tx)
        return intake.store(tx, new, position=0, undoes=call_id)


def _find(session: Session, person: Person, call_id: str) -> Undo:
    plan = session.get(Undo, call_id)
    entries = select(LedgerEntry).filter_by(call_id=call_id).order_by(LedgerEntry.id.desc())
    known = plan or session.get(Call, call_id) or session.scalar(entries.limit(1))
    if known is None or known.owner != person.owner or person.is_visitor:
        raise Missing(NO_SUCH_CALL)
    if not (person.is_admin or known.user_id == person.id):
        raise Missing(NO_SUCH_CALL)
    if isinstance(known, Undo):
        return known
    if known.status != "ok":
        raise Conflict(f"This call is {known.status}. Only one that ended ok can be undone.")
    raise Conflict(_NONE_KEPT)


def _require_open(plan: Undo | None, last_seen: str | None) -> None:
    if plan is None:
        raise Conflict(_NONE_KEPT)
    if not plan.state.is_open:
        raise Conflict(plan.state.words)
    if last_seen not in (None, plan.state.attempt):
        raise Conflict(f"It has just been tried. {plan.state.words}")


def pass_on_news(services: CallServices, call_id: str | None = None) -> None:
    """Copy an undo's state to the call that it takes back, for its card and its model.

    That needs another caller's lock, so it follows the commit. With no `call_id`, this finds
    whatever a process that died in between left.
    """
    news = select(Undo.call_id, Call).outerjoin(Call, Call.id == Undo.call_id).where(Undo.is_news)
    with services.store.peek() as session:
        found = session.execute(news.where(Undo.call_id == call_id) if call_id else news).all()
    for key, seen in found:
        if seen is None:
            with services.store.write() as session:
                session.execute(update(Undo).filter_by(call_id=key).values(is_news=False))
            continue
        with suppress(Missing), services.locked(seen.caller_id) as tx:
            plan, call = tx.session.get(Undo, key, with_for_update=True), tx.session.get(Call, key)
            if plan and plan.is_news and call:
                plan.is_news, is_told = False, call.followup.undo == plan.state
                call.followup = replace(call.followup, undo=plan.state)
                tx.touch(call)
                if not is_told and (words := _for_model(plan.tool, plan.state)):
                    tx.tell_model(call, words)


def _for_model(tool: str, state: UndoState) -> str:
    edited = " with edited arguments" if state.is_edited else ""
    return _FOR_MODEL.get(state.status, "").format(tool=tool, edited=edited)


def erase(services: CallServices, call_id: str) -> None:
    """The call's card loses its button, and keeps only the news of an undo that is final."""
    with services.store.write() as session:
        session.execute(delete(Undo).filter_by(call_id=call_id))
        seen = session.get(Call, call_id)
    if seen is None:
        return
    with suppress(Missing), services.locked(seen.caller_id) as tx:
        call = tx.session.get(Call, call_id)
        if call and (state := call.followup.undo) and state.status not in _FOR_MODEL:
            call.followup = replace(call.followup, undo=None)
            tx.touch(call)
