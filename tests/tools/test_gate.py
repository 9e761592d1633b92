"""The whole policy as a table: a request, an admin's rule and a standing give one verdict."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from envoy_flask.tools.gate import decide
from envoy_flask.tools.gate_values import (
    AskFirst,
    Consent,
    Declared,
    Demand,
    Deny,
    Need,
    Preview,
    Request,
    Run,
    Standing,
)
from envoy_flask.tools.rules import Rule

CONFIRM, FINANCE = Demand("Sure?"), Demand("Large", "finance")
NO = Deny("No.", "permit")
VISITOR = {"user_id": None, "public": True}
MARKED = {"mark": "an attachment"}
BEFORE, NOW = Preview([], "before"), Preview([], "now")


def by(*people):
    """Each is a user's id, and after a colon the role that they approved for."""
    split = (person.partition(":") for person in people)
    return tuple(SimpleNamespace(user_id=user, role=role) for user, _, role in split)


def verdict(**given):
    """Each value goes to whichever of the gate's inputs has a field of its name."""

    def filled(value, prefix=""):
        names = {prefix + name: name for name in vars(value)}
        return replace(value, **{names[key]: given.pop(key) for key in names if key in given})

    request = Request(filled(Declared("refund")), "ann", frozenset({"support"}))
    found = decide(filled(request), [filled(Rule(), "rule_")], filled(Standing()))
    assert not given
    match found:
        case Deny():
            return f"deny: {found.rule}"
        case AskFirst(consent, voids):
            whom = (f"{each.rule} {each.approver or 'requester'}" for each in consent.demands)
            return f"ask{' again' * voids}: {', '.join(whom)}"
        case Run():
            return f"run under {found.grant_id}" if found.grant_id else "run"
    return f"need: {found.key}"


TABLE = [
    ({}, "run"),
    # Who may call it at all.
    ({"lost_access": Deny("Gone.", "host"), "objection": NO}, "deny: host"),
    ({"is_in_toolset": False}, "deny: toolset"),
    ({"toolset_roles": frozenset({"finance"})}, "deny: toolset"),
    ({"toolset_roles": frozenset({"finance", "support"})}, "run"),
    ({"is_configured": False}, "deny: settings"),
    ({"is_changed": True}, "deny: pinned"),
    ({"read_only": True}, "deny: read_only"),
    ({"read_only": True, "writes": False}, "run"),
    ({"runs_on_client": True}, "deny: client"),
    ({"runs_on_client": True, "has_client": True}, "run"),
    ({"rule_roles": frozenset({"finance"})}, "deny: admin_rule"),
    ({"rule_roles": frozenset({"finance", "support"})}, "run"),
    ({"rule_roles": frozenset({"support"}), "objection": NO}, "deny: permit"),
    ({"objection": NO, "demands": (CONFIRM,), "approvals": by("ann")}, "deny: permit"),
    ({"lacks": Need("crm", "CRM"), "demands": (CONFIRM,)}, "need: crm"),
    # Visitors.
    ({"user_id": None}, "deny: visitor"),
    (VISITOR, "run"),
    (VISITOR | {"may_ask": True}, "deny: visitor"),
    (VISITOR | {"rule_approvers": ("finance",)}, "deny: visitor"),
    (VISITOR | {"rule_roles": frozenset({"support"})}, "deny: visitor"),
    (VISITOR | {"is_uncertain": True}, "deny: uncertain"),
    (VISITOR | MARKED, "deny: visitor"),
    # Who is asked.
    ({"demands": (CONFIRM,)}, "ask: consent requester"),
    ({"demands": (CONFIRM,), "approvals": by("ann")}, "run"),
    ({"demands": (FINANCE,), "approvals": by("ann")}, "ask: consent finance"),
    ({"demands": (FINANCE,), "approvals": by("bob:finance")}, "run"),
    ({"rule_always_ask": True}, "ask: admin_rule requester"),
    (
        {"demands": (CONFIRM,), "rule_approvers": ("legal",), "approvals": by("bob:legal")},
        "ask: consent requester, admin_rule legal",
    ),
    (
        {"demands": (CONFIRM,), "rule_approvers": ("legal",), "approvals": by("ann", "bob:legal")},
        "run",
    ),
    *(
        ({"demands": (FINANCE,), "rule_approvers": ("legal",)} | rest, expected)
        for rest, expected in [
            ({"approvals": by("bob:finance", "eve:legal")}, "run"),
            ({"approvals": by("bob:finance", "bob:legal"), "two_people": False}, "run"),
            (
                {"approvals": by("bob:finance", "bob:legal")},
                "ask: consent finance, admin_rule legal",
            ),
        ]
    ),
    # Outsiders' text.
    (MARKED, "ask: untrusted requester"),
    (MARKED | {"writes": False}, "run"),
    (MARKED | {"writes": False, "sends": True}, "ask: untrusted requester"),
    (MARKED | {"writes": False, "rule_sends": True}, "ask: untrusted requester"),
    (MARKED | {"is_vouched": True}, "ask: untrusted requester"),
    (MARKED | {"has_targets": True}, "ask: untrusted requester"),
    (MARKED | {"has_targets": True, "is_vouched": True}, "run"),
    (MARKED | {"demands": (FINANCE,), "approvals": by("bob:finance")}, "run"),
    # What voids an approval.
    ({"is_uncertain": True}, "ask: uncertain requester"),
    ({"is_uncertain": True, "approvals": by("ann")}, "ask again: uncertain requester"),
    (
        {
            "is_uncertain": True,
            "approvals": by("ann"),
            "consent": Consent((Demand("", rule="uncertain"),)),
        },
        "run",
    ),
    ({"is_delayed": True, "approvals": by("ann")}, "ask again: delayed requester"),
    ({"is_delayed": True, "writes": False}, "run"),
    *(
        ({"approvals": by("bob:finance"), "preview": NOW} | rest, expected)
        for rest, expected in [
            ({"demands": (FINANCE,), "consent": Consent((FINANCE,), NOW)}, "run"),
            ({"consent": Consent((FINANCE,), BEFORE)}, "ask again: consent finance"),
            ({"consent": Consent((), BEFORE)}, "ask again: preview requester"),
        ]
    ),
    # Grants.
    *(
        ({"demands": (CONFIRM,), "grantable": True, "grant_id": "g"} | rest, expected)
        for rest, expected in [
            ({}, "run under g"),
            ({"approvals": by("ann")}, "run"),
            ({"grantable": False}, "ask: consent requester"),
            (MARKED, "ask: consent requester, untrusted requester"),
            ({"rule_always_ask": True}, "ask: consent requester, admin_rule requester"),
            ({"preview": NOW, "consent": Consent((), BEFORE)}, "ask again: consent requester"),
            ({"rule_deny": True}, "deny: admin_rule"),
        ]
    ),
    # Rules that deny or watch, and the pause.
    ({"rule_deny": True, "demands": (CONFIRM,), "approvals": by("ann")}, "deny: admin_rule"),
    ({"rule_deny": True, "rule_watch": True}, "run"),
    ({"rule_approvers": ("lead",), "rule_watch": True}, "run"),
    ({"rule_roles": frozenset({"finance"}), "rule_watch": True}, "run"),
    (VISITOR | {"rule_always_ask": True, "rule_watch": True}, "run"),
    ({"rule_approvers": ("lead", "legal")}, "ask: admin_rule lead, admin_rule legal"),
    ({"pause": "Paused.", "demands": (CONFIRM,)}, "deny: pause"),
    ({"pause": "Paused.", "writes": False}, "run"),
    ({"pause": "Paused.", "writes": False, "rule_sends": True}, "deny: pause"),
]


@pytest.mark.parametrize(("given", "expected"), TABLE)
def test_verdict(given, expected):
    assert verdict(**given) == expected
