"""What an approver is told beside a call: that it would be denied, and its automation's input."""

import logging
from collections.abc import Sequence
from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import lazyload, load_only

from envoy_flask.calls.gathering import Gatherer
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.tables.waiting import Waiting
from envoy_flask.tools.gate_values import Deny

log = logging.getLogger(__name__)


def without_access(services: CallServices, calls: Sequence[Call | Waiting]) -> dict[str, str]:
    """A warning, by id, for each waiting call whose requester has gone or may not use its tool."""
    waiting = _in_brief(services, [call.id for call in calls if call.status == "pending"])
    callers = _callers_of(services, waiting)
    owner_of = cache(lambda user_id: (person := services.host.load(user_id)) and person.owner)
    denials: dict[object, Deny | None] = {}
    warnings = {}
    for call in waiting:
        if owner_of(call.user_id) != call.owner:
            warnings[call.id] = (
                f"{call.user_name} no longer has access here, so this call would be denied even "
                "if it were approved."
            )
        elif caller := callers.get(call.caller_id):
            # The host is asked once for like calls, of which an inbox may hold hundreds.
            like = call.user_id, call.tool, caller.kind, caller.toolset, caller.assistant
            if like not in denials:
                denials[like] = _denial(services, caller, call)
            if denial := denials[like]:
                warnings[call.id] = (
                    f"{call.user_name} may no longer use this tool, so this call would be denied "
                    f"even if it were approved. {denial.reason}"
                )
    return warnings


def inputs(services: CallServices, calls: Sequence[Call]) -> dict[str, str]:
    """What each call's automation was started with, by the call's id. Nothing else of its chat."""
    runs = {call.id: call.chat_id for call in calls if call.origin.via and call.chat_id}
    if not runs:
        return {}
    given = select(Message.chat_id, Message.context).filter_by(context_kind="input")
    with services.store.peek() as session:
        rows = session.execute(given.where(Message.chat_id.in_(set(runs.values()))))
        texts = {row.chat_id: row.context for row in rows}
    return {call_id: texts[chat_id] for call_id, chat_id in runs.items() if chat_id in texts}


def _in_brief(services: CallServices, ids: Sequence[str]) -> Sequence[Call]:
    """Without their arguments, which may be large."""
    whose = Call.owner, Call.user_id, Call.user_name, Call.chat_id, Call.direct_id
    brief = load_only(*whose, Call.tool, Call.plugin), lazyload(Call.decisions)
    if not ids:
        return []
    with services.store.peek() as session:
        return session.scalars(select(Call).options(*brief).where(Call.id.in_(ids))).all()


def _callers_of(services: CallServices, calls: Sequence[Call]) -> dict[str, Caller]:
    if not calls:
        return {}
    ids = {call.caller_id for call in calls}
    with services.store.peek() as session:
        return {
            caller.id: caller
            for kind in services.kinds.values()
            for caller in session.scalars(select(kind.table).where(kind.table.id.in_(ids)))
        }


def _denial(services: CallServices, caller: Caller, call: Call) -> Deny | None:
    try:
        with services.app_context():
            gatherer = Gatherer.of(services, caller)
            tool = gatherer.tool_of(call)
            if isinstance(tool, Deny):
                return tool if tool.type == "forbidden" else None
            return gatherer.refusal(gatherer.about(tool, call.id))
    except Exception:
        # This is only advice, and must not keep the approver from the page.
        log.exception("call=%s could not be checked for its approver", call.id)
        return None
