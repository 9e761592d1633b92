import sys
from datetime import timedelta
from decimal import Decimal

import pytest

from envoy_flask import Ask, Forbidden, ToolContext, tool
from envoy_flask.tools.consulting import Objection, consent, permit
from envoy_flask.tools.gate_values import Demand, Deny

AGENT = ToolContext(user="agent", roles=frozenset({"support"}))
ARGS = {"amount": "900"}


def declared(**declarations):
    @tool(**declarations)
    def refund(amount: Decimal): ...

    return refund


def objection(ask, *given):
    with pytest.raises(Objection) as raised:
        ask(*given)
    return raised.value.deny


async def agree():
    return True


def test_tool_and_host_both_have_to_permit():
    assert permit(declared(permit=lambda: True), AGENT, lambda tool, ctx: True) is None
    for_finance = declared(permit=lambda ctx: "finance" in ctx.roles)
    assert objection(permit, for_finance, AGENT, lambda tool, ctx: True).rule == "permit"
    assert objection(permit, declared(), AGENT, lambda tool, ctx: False).rule == "host"


@pytest.mark.parametrize(
    "answer", [lambda: 1 / 0, sys.exit, agree, lambda: "no", lambda: None, lambda: agree]
)
def test_rule_that_raises_or_talks_nonsense_denies(answer):
    assert objection(permit, declared(permit=lambda: answer()), AGENT, None).rule == "permit"
    assert objection(permit, declared(), AGENT, lambda tool, ctx: answer()).rule == "host"
    deny = objection(consent, declared(consent=lambda ctx, args: answer()), AGENT, ARGS)
    assert (deny.rule, deny.type) == ("consent", "forbidden")
    assert "reference" in deny.reason


def test_permit_cannot_answer_with_an_ask():
    assert objection(permit, declared(permit=lambda: Ask("Sure?")), AGENT, None).rule == "permit"


def test_rule_gives_its_reason_by_raising_forbidden():
    def closed(ctx):
        raise Forbidden("The books are closed.")

    deny = objection(permit, declared(permit=closed), AGENT, None)
    assert deny == Deny("The books are closed.", "permit")


def test_consent_rule_gets_typed_values():
    def ask_first(ctx, args):
        return Ask("Large", "finance", timedelta(hours=1)) if args["amount"] > 500 else False

    refund = declared(consent=ask_first)
    assert consent(refund, AGENT, ARGS) == (Demand("Large", "finance", 3600, "consent"),)
    assert consent(refund, AGENT, {"amount": "500"}) == ()


def test_consent_rule_is_not_asked_about_invalid_arguments():
    asked = []
    refund = declared(consent=lambda ctx, args: asked.append(args))
    assert objection(consent, refund, AGENT, {}).rule == "consent"
    assert not asked


@pytest.mark.parametrize("fields", [{"approver": ""}, {"approver": []}, {"expires_in": -1}])
def test_malformed_ask_denies(fields):
    refund = declared(consent=lambda ctx, args: Ask("Why", **fields))
    assert objection(consent, refund, AGENT, ARGS).rule == "consent"
