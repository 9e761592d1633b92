import sys
from datetime import timedelta
from decimal import Decimal

import pytest

from envoy_flask import Ask, Forbidden, Tool, ToolContext, tool
from envoy_flask.tools.context import Unconfigured
from envoy_flask.tools.gate import Demand, Denial, Policy, Rule, demands, refusal

AGENT = ToolContext(user="agent", roles=frozenset({"support"}))
NOBODY = ToolContext()
ARGS = {"amount": "900"}


def declared(**declarations):
    @tool(**declarations)
    def refund(amount: Decimal): ...

    return refund


async def agree():
    return True


@pytest.mark.parametrize(
    ("declarations", "ctx", "policy", "rule"),
    [
        ({}, AGENT, Policy(), None),
        ({}, NOBODY, Policy(), "permit"),
        ({"permit": lambda: True}, AGENT, Policy(), None),
        ({"permit": lambda ctx: "finance" in ctx.roles}, AGENT, Policy(), "permit"),
        ({}, AGENT, Policy(read_only=True), "read_only"),
        ({"access": "read"}, AGENT, Policy(read_only=True), None),
        ({}, AGENT, Policy(Rule(roles=frozenset({"finance"}))), "admin_rule"),
        ({}, AGENT, Policy(Rule(roles=frozenset({"finance", "support"}))), None),
        ({"permit": lambda: False}, AGENT, Policy(Rule(roles=AGENT.roles)), "permit"),
        ({}, AGENT, Policy(veto=lambda tool, ctx: tool.name != "refund"), "host"),
        ({"permit": lambda: False}, AGENT, Policy(veto=lambda tool, ctx: True), "permit"),
        ({}, ToolContext(user="agent", settings=Unconfigured({})), Policy(), "settings"),
        ({}, NOBODY, Policy(visitor=True), "visitor"),
        ({}, AGENT, Policy(visitor=True), "visitor"),
        ({"public": True}, NOBODY, Policy(visitor=True), None),
        ({"public": True, "permit": lambda: False}, NOBODY, Policy(visitor=True), "permit"),
        ({"public": True, "consent": lambda c, a: False}, NOBODY, Policy(visitor=True), "visitor"),
        ({"public": True}, NOBODY, Policy(Rule(approver="finance"), visitor=True), "visitor"),
        ({"public": True}, AGENT, Policy(Rule(roles=AGENT.roles), visitor=True), "visitor"),
        ({"public": True}, NOBODY, Policy(visitor=True, uncertain=True), "uncertain"),
    ],
)
def test_refusal_names_the_rule_that_decided(declarations, ctx, policy, rule):
    denial = refusal(declared(**declarations), ctx, policy)
    assert (denial and denial.rule) == rule


def test_tool_without_a_body_is_only_for_api_chats():
    locate = Tool.from_schema("locate", "", {})
    assert refusal(locate, AGENT, Policy()).rule == "client"
    assert refusal(locate, AGENT, Policy(client=True)) is None


@pytest.mark.parametrize(
    "answer", [lambda: 1 / 0, sys.exit, agree, lambda: "no", lambda: None, lambda: agree]
)
def test_rule_that_raises_or_talks_nonsense_denies(answer):
    assert refusal(declared(permit=lambda: answer()), AGENT, Policy()).rule == "permit"
    assert refusal(declared(), AGENT, Policy(veto=lambda tool, ctx: answer())).rule == "host"
    denial = demands(declared(consent=lambda ctx, args: answer()), AGENT, ARGS, Policy())
    assert denial.rule == "consent"
    assert "reference" in denial.reason


def test_permit_cannot_answer_with_an_ask():
    assert refusal(declared(permit=lambda: Ask("Sure?")), AGENT, Policy()).rule == "permit"


def test_rule_gives_its_reason_by_raising_forbidden():
    def closed(ctx):
        raise Forbidden("The books are closed.")

    denial = refusal(declared(permit=closed), AGENT, Policy())
    assert denial == Denial("The books are closed.", "permit")


def test_consent_rule_gets_typed_values():
    def ask_first(ctx, args):
        return Ask("Large", "finance", timedelta(hours=1)) if args["amount"] > 500 else False

    refund = declared(consent=ask_first)
    assert demands(refund, AGENT, ARGS, Policy()) == (Demand("Large", "finance", 3600, "consent"),)
    assert demands(refund, AGENT, {"amount": "500"}, Policy()) == ()


def test_consent_rule_is_not_asked_about_invalid_arguments():
    asked = []
    refund = declared(consent=lambda ctx, args: asked.append(args))
    assert isinstance(demands(refund, AGENT, {}, Policy()), Denial)
    assert not asked


@pytest.mark.parametrize("fields", [{"approver": ""}, {"approver": ["a"]}, {"expires_in": -1}])
def test_malformed_ask_denies(fields):
    refund = declared(consent=lambda ctx, args: Ask("Why", **fields))
    assert isinstance(demands(refund, AGENT, ARGS, Policy()), Denial)


def test_every_rule_adds_its_own_demand():
    policy = Policy(Rule(approver="legal"), uncertain=True)
    found = demands(declared(consent="always"), AGENT, ARGS, policy)
    assert [(demand.rule, demand.approver) for demand in found] == [
        ("consent", None),
        ("admin_rule", "legal"),
        ("uncertain", None),
    ]
    assert "may or may not have acted" in found[2].reason


def test_visitor_is_denied_rather_than_asked():
    policy = Policy(Rule(always_ask=True), visitor=True)
    assert demands(declared(public=True), NOBODY, ARGS, policy).rule == "visitor"
