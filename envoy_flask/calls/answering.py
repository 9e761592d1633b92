"""Taking a person's answer to a call's question."""

from typing import Any

from envoy_flask.calls import approvals, transitions
from envoy_flask.calls.services import CallServices
from envoy_flask.calls.transitions import Cause
from envoy_flask.db.states import CallState
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.tools.contracts.parsing import check_storable
from envoy_flask.tools.contracts.schemas import SchemaContract
from envoy_flask.tools.errors import DeclarationError, Invalid
from envoy_flask.tools.questions import typed_in


def question_of(call: Call) -> dict[str, Any]:
    if not call.needs or call.needs["kind"] != "question":
        raise Conflict(f"This call is not waiting for an answer. It is {call.status}.")
    return call.needs


def answer(
    services: CallServices,
    person: Person,
    call_id: str,
    values: dict[str, Any] | None,
    number: int | None = None,
) -> Call:
    """Without `values` they decline. `number` says which of the call's questions they saw."""
    seen = approvals.find(services, person, call_id)
    if not approvals.is_requester(person, seen):
        raise Missing(approvals.NO_SUCH_CALL)
    question = question_of(seen)
    if values is not None:
        _check(services, question, values)
    with services.locked(seen.caller_id) as tx:
        call = approvals.stored_call(tx.session, call_id)
        if question_of(call) != question or number not in (None, question["number"]):
            raise Conflict("That question has been answered, and the call now asks another.")
        if call.deadline and call.deadline <= tx.now:
            raise Conflict("The time to answer has run out.")
        given = {key: question[key] for key in ("message", "state")} | {"values": values}
        call.answers = [*(call.answers or ()), given | {"typed": typed_in(question, values or {})}]
        cause = Cause(person, rule="question")
        if call.status == "running":
            call.needs = None
            tx.touch(call)
        elif values is None:
            transitions.decline(tx, call, "The user chose not to answer.", cause)
        else:
            transitions.move(tx, call, CallState.QUEUED, "requeued", cause)
        tx.advance(call)
    return call


def _check(services: CallServices, question: dict[str, Any], values: dict[str, Any]) -> None:
    schema = {"properties": {}} | question["schema"] | {"additionalProperties": False}
    try:
        check_storable(values, services.settings.max_json_depth)
        SchemaContract("question", schema, None, None).check(values)
    except (Invalid, DeclarationError) as error:
        problem = str(error).replace("The arguments are not valid.", "The answer was not sent.")
        raise BadInput(problem, field="values") from None
