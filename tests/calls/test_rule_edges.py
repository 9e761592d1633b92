"""Odd rules and odd values, none of which may let a call slip past or a secret into the ledger."""

import pytest

from envoy_flask import Ask, ToolContext, tool
from envoy_flask.catalog import exchange
from envoy_flask.catalog.configuration import load_configuration
from envoy_flask.catalog.saving import Author, save
from envoy_flask.tools.facts import masked_state
from envoy_flask.tools.masking import MASK
from tests.support.retail import DAILY, Retail, cancel, over, save_rule, statuses


@tool
def mail(ctx: ToolContext, to: list[str], extra: dict | None = None) -> str:
    """Send a letter."""
    return "Sent."


@pytest.fixture
def site(make_site):
    return make_site(*Retail().tools(), mail)


def test_allowed_value_does_not_carry_others_past_a_rule(site):
    outside = [{"field": "args.to", "op": "not in", "value": ["ann", "bob"]}]
    save_rule(site, "known", tools=["mail"], when=outside, deny=True)
    calls = [("mail", {"to": to}) for to in (["ann", "bob"], ["ann", "eve"], [])]
    assert statuses(site.api(), *calls) == ["ok", "denied", "denied"]


@pytest.mark.parametrize("per", ["args.to", "args.to.*", "person.roles"])
def test_total_is_not_kept_for_each_list(site, per):
    once = {"count": True, "per": per, "period": "day", "op": ">", "value": 1}
    rule = {"tools": ["mail"], "when": [once], "deny": True}
    answer = site.api("admin").put("/api/rules/once", json=rule)
    assert (answer.status_code, "one value" in answer.text) == (422, True)


def test_wrapping_a_value_in_a_list_starts_no_new_total(site):
    once = {"count": True, "per": "args.extra.id", "period": "day", "op": ">", "value": 1}
    save_rule(site, "once", tools=["mail"], when=[once], deny=True)
    calls = [("mail", {"to": [], "extra": {"id": it}}) for it in (7, "7", [7], {"id": 7})]
    assert statuses(site.api(), *calls) == ["ok", "denied", "denied", "denied"]


def test_file_keeps_every_digit_of_a_bound():
    bound = "0.29999999999999999999"
    condition = f'{{ field = "facts.amount", op = ">", value = {bound} }}'
    (edit,) = exchange.edits_from(f"[rules.cancel]\nwhen = [{condition}]\ndeny = true".encode())
    assert edit.parse().when[0]["value"] == bound


@pytest.mark.parametrize("bound", [0.1, "0.29999999999999999999", 10**30])
def test_rule_comes_back_whole_from_the_api_and_from_an_export(site, bound):
    admin, when = site.api("admin"), [*over(bound), DAILY | {"value": bound}]
    save_rule(site, "large", when=when, approver=["finance", "lead"], message="Große Summe")
    saved = admin.get("/api/rules/large").json
    assert saved["when"] == when
    assert admin.put("/api/rules/large", json=saved).json == saved
    file = exchange.to_toml(load_configuration(site.rt.catalog, "north"))
    admin.delete("/api/rules/large")
    with site.app.app_context():
        save(site.rt.catalog, Author("north", "An import"), exchange.edits_from(file.encode()))
    assert admin.get("/api/rules/large").json == saved | {"revision": 3}


def test_partial_change_cannot_leave_a_rule_that_does_nothing(site):
    save_rule(site, "large", when=over(5), deny=True)
    for change in {"deny": False}, {"tools": []}, {"when": [], "deny": False}:
        assert site.api("admin").put("/api/rules/large", json=change).status_code == 422
    assert statuses(site.api(), cancel(5), cancel(6)) == ["ok", "denied"]


@pytest.mark.parametrize("roles", [[], [["lead"]], ["lead", None], [""], {"lead": 1}, b"lead"])
def test_ask_refuses_what_is_no_list_of_roles(roles):
    with pytest.raises(TypeError, match="name of a role"):
        Ask("Large", approver=roles)


def test_secrets_in_the_state_are_masked():
    secrets = {"Authorization": "Bearer x", "jwt": "x", "password": 123456, "card_pin": 1234}
    plain = {"authorized_customer": "c1", "shipping": "fast", "has_token": True, "tokens_used": 5}
    assert masked_state(secrets | plain) == dict.fromkeys(secrets, MASK) | plain
