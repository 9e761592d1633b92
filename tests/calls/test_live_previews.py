"""A waiting call follows its data, and its approver can tell why it did not run."""

import re
from decimal import Decimal

import pytest
from pydantic import BaseModel

from envoy_flask import Invalid, tool
from tests.support.approvals import controls
from tests.support.desk import asks_for, finance_above_500
from tests.support.shop import at_rest, outcome, refund
from tests.support.waiting import until


@pytest.fixture
def site(make_site, shop):
    return make_site(shop.refund(consent=finance_above_500))


def once(site, call, holds):
    """As its requester reads it, which does not make its preview again."""
    return until(lambda: holds(now := site.api().get(f"/api/calls/{call['id']}").json) and now)


def test_settled_call_refreshes_those_with_its_key(site, shop):
    finance = site.api("treasurer")
    first, small, large = (outcome(site.api(), refund(n)) for n in (600, 100, 600))
    finance.decide(first["id"])
    now = once(site, small, lambda call: call["revision"] == 2)
    assert now["preview"][0]["before"] == "400"
    assert site.api().decide(small["id"], revision=1).status_code == 409
    assert "was approved" not in site.signed_in().get(f"/approvals/{small['id']}").text

    assert once(site, large, lambda call: call["cause"])["status"] == "pending"
    page = site.signed_in("treasurer")
    assert "cannot run. Only 400 is left." in page.get("/approvals").text
    assert "As things stand, it cannot run." in (summary := page.get("/approvals/selection").text)
    assert 'name="shown"' not in summary
    finance.decide(large["id"])
    assert at_rest(finance, large)["cause"] == "Only 400 is left."
    assert "Only 400 is left." in page.get(f"/approvals/{large['id']}").text
    assert shop.paid == [(1, 600)]


@pytest.mark.parametrize(
    "path", ["/approvals", "/approvals/{}", "/approvals/{}/edit", "/api/calls/{}"]
)
def test_opening_makes_the_preview_again_and_one_approval_runs_it(site, shop, path):
    call, page = outcome(site.api(), refund(600)), site.signed_in("treasurer")
    shop.refunded[1] = Decimal(900)
    assert "Only 100 is left." in page.get(path.format(call["id"])).text
    shop.refunded[1] = Decimal(123)
    for _ in range(2):
        text = page.get(path.format(call["id"])).text
        assert "877" in text
        assert "Only 100" not in text
    site.api("treasurer").decide(call["id"], revision=2)
    assert at_rest(site.api(), call)["status"] == "ok"


def test_opening_makes_the_facts_again(make_site, shop):
    class Facts(BaseModel):
        remark: str

    def facts(ctx, args) -> Facts:
        return Facts(remark=shop.remark)

    site = make_site(shop.refund(preview=None, facts=facts))
    call = outcome(site.api(), refund(600))
    shop.remark = "Dented"
    assert "Dented" in site.signed_in("treasurer").get(f"/approvals/{call['id']}").text


def test_edit_binds_the_preview_that_its_editor_saw(site, shop):
    call, page = outcome(site.api(), refund(600)), site.signed_in("treasurer")
    path = f"/approvals/{call['id']}/edit"
    form = controls(page.get(path).text).sent
    amount = next(name for name, value in form.items() if value == "600")
    shop.refunded[1] = Decimal(100)
    form = controls(page.post(path, data=form | {amount: "550", "preview": "on"}).text).sent
    shop.refunded[1] = Decimal(123)
    refused = page.post(path, data=form)
    assert (refused.status_code, shop.paid) == (409, [])
    assert ">877<" in refused.text
    page.post(path, data=controls(refused.text).sent)
    assert at_rest(site.api(), call)["status"] == "ok"
    assert shop.paid == [(1, 550)]


def test_edit_that_approves_nothing_is_not_shown_as_an_answer(make_site, shop):
    site = make_site(shop.refund())
    call = outcome(site.api(), refund(40))
    shop.refunded[1] = Decimal(5)
    site.api().decide(call["id"], arguments=refund(600)[1])
    text = site.signed_in("treasurer").get(f"/approvals/{call['id']}").text
    assert re.findall(r"They were asked: <bdi>(.*?)<", text) == ["40 in all"]
    assert "was approved" not in text
    assert "and approved" not in text


def test_approver_is_warned_of_a_lost_role_and_told_the_cause(make_site, shop):
    site = make_site(shop.refund(permit=lambda ctx: "refunds" in ctx.roles))
    site.users["agent"].roles = {"refunds"}
    call, page = outcome(site.api(), refund(600)), site.signed_in("treasurer")
    assert "may no longer" not in page.get("/approvals").text
    assert 'name="shown"' in page.get("/approvals/selection").text
    site.users["agent"].roles = set()
    assert 'name="shown"' not in page.get("/approvals/selection").text
    for path in ("", "/selection", f"/{call['id']}", f"/{call['id']}/edit"):
        assert "may no longer use this tool" in page.get(f"/approvals{path}").text
    site.api("treasurer").decide(call["id"])
    assert "not permitted" in at_rest(site.api("treasurer"), call)["cause"]


def test_error_of_a_tool_that_ran_is_not_the_approvers(make_site):
    @tool(consent=finance_above_500)
    def refund(amount: int) -> None:
        """Pay back."""
        raise Invalid("Card 4471 is blocked.")

    site = make_site(refund)
    call = outcome(site.api(), ("refund", {"amount": 600}))
    site.api("treasurer").decide(call["id"])
    now = at_rest(site.api("treasurer"), call)
    assert (now["status"], now["cause"]) == ("failed", None)
    assert "is blocked" not in site.signed_in("treasurer").get(f"/approvals/{call['id']}").text


def test_approver_reads_an_automations_input_and_its_warnings_in_the_form(site, provider):
    admin, page = site.api("admin"), site.signed_in("treasurer")
    admin.put("/api/assistants/helper", json={"toolset": "test"})
    admin.put("/api/automations/tickets", json={"assistant": "helper", "message": "Be kind."})
    provider.script(asks_for(refund(600, order=77123)))
    admin.post("/api/automations/tickets/runs", json={"input": "<b>Refund</b> 77123"})
    (call,) = until(lambda: site.api("treasurer").get("/api/approvals").json["calls"])
    assert call["input"] == "<b>Refund</b> 77123"
    for path in ("", f"/{call['id']}", f"/{call['id']}/edit"):
        text = page.get(f"/approvals{path}").text
        assert "&lt;b&gt;Refund&lt;/b&gt; 77123" in text
        assert "which outsiders wrote" in text
        assert "Be kind." not in text
