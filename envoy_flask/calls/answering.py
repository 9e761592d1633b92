"""Taking a person's answer to a call's question."""

from typing import Any

from envoy_flask.calls import approvals, pausing, recovery
from envoy_flask.calls.applying import Cause, apply
from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.call_values import Answer, Dialogue
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.person import Person
from envoy_flask.tools.contracts.parsing import check_storable
from envoy_flask.tools.contracts.schemas import SchemaContract
from envoy_flask.tools.errors import DeclarationError, Invalid
from envoy_flask.tools.gate_values import Run
from envoy_flask.tools.questions import typed_in
from envoy_flask.tools.running import Outcome

_UNANSWERED = Outcome.error("declined", "declined", "The user chose not to answer.")


def question_of(call: Call) -> dict[str, Any]:
    needs = call.dialogue.needs
    if not needs or needs["kind"] != "question":
        raise Conflict(f"This call is not waiting for an answer. It is {call.status}.")
    return needs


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
        pausing.require_none(services, person, seen)
        _check(services, question, values)
    with services.locked(seen.caller_id) as tx:
        call = approvals.stored_call(tx.session, call_id)
        if question_of(call) != question or number not in (None, question["number"]):
            raise Conflict("That question has been answered, and the call now asks another.")
        if recovery.has_expired(tx, call):
            raise Conflict("The time to answer has run out.")
        typed = tuple(typed_in(question, values or {}))
        given = Answer(question["message"], question["state"], values, typed)
        call.dialogue = Dialogue(answers=(*call.dialogue.answers, given))
        if call.status == "running":
            tx.touch(call)
        else:
            apply(
                tx, call, _UNANSWERED if values is None else Run(), Cause(person, rule="question")
            )
    return call


def _check(services: CallServices, question: dict[str, Any], values: dict[str, Any]) -> None:
    schema = {"properties": {}} | question["schema"] | {"additionalProperties": False}
    try:
        check_storable(values, services.settings.max_json_depth)
        SchemaContract("question", schema, None, None).check(values)
    except (Invalid, DeclarationError) as error:
        problem = str(error).replace("The arguments are not valid.", "The answer was not sent.")
        raise BadInput(problem, field="values") from None
