"""A support team's nine rules, said on the Rules page and then met by real calls."""

from decimal import Decimal

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

from envoy_flask import ToolContext, tool
from tests.support.browser import PHONE, assert_accessible
from tests.support.host import User
from tests.support.shop import at_rest, outcome


class OrderFacts(BaseModel):
    amount: Decimal
    customer: str
    status: str
    exchanged: bool
    paid_with: str
    gift_cards: list[str]


def facts(ctx, args) -> OrderFacts:
    order = args["order"]
    return OrderFacts(
        amount=order,
        customer="c2" if order == 2 else "c1",
        status="shipped" if order == 4 else "pending",
        exchanged=order == 5,
        paid_with="visa",
        gift_cards=["gift-1"],
    )


@tool(facts=facts)
def cancel(order: int, method: str = "visa") -> str:
    """Cancel an order and refund it."""
    return "Cancelled."


@tool(facts=facts)
def exchange(order: int) -> str:
    """Exchange an order's items."""
    return "Exchanged."


@tool(access="read")
def identify(ctx: ToolContext, customer: str) -> str:
    """Note who is calling."""
    ctx.state["customer"] = customer
    return "Noted."


@pytest.fixture
def site(make_site):
    site = make_site(cancel, exchange, identify)
    site.users["lead"] = User("lead", "north", {"lead"})
    site.signed_in("lead").get("/")
    site.signed_in("treasurer").get("/")
    outcome(site.api(), ("identify", {"customer": "c1"}))
    outcome(site.api(), ("exchange", {"order": 90}))
    return site


def choose(page, row, label, words):
    """By the start of what the option says."""
    control = row.get_by_label(label)
    option = control.locator(f"xpath=.//option[starts-with(., '{words}')]").first
    control.select_option(option.get_attribute("value"))
    expect(page.locator("[data-stale]")).to_have_count(0)


def write(page, name, only, conditions=(), ticks=("Deny the call",)):
    page.get_by_role("link", name="New rule").click()
    page.wait_for_url("**/_new")
    if only:
        page.get_by_label(only, exact=True).check()
    else:
        page.get_by_role("button", name="All writing tools").click()
    for number, (subject, entries) in enumerate(conditions, 1):
        row = page.get_by_role("group", name=f"Condition {number}")
        choose(page, row, "Add a", subject)
        for label, words in entries.items():
            if row.get_by_role("combobox", name=label).count():
                choose(page, row, label, words)
            else:
                row.get_by_role("textbox", name=label).fill(words)
    for label in ticks:
        page.get_by_label(label, exact=True).first.check()
    page.get_by_label("Name (optional)").fill(name)
    page.get_by_label("Message").fill(name)
    page.get_by_role("button", name="Create rule").click()
    expect(page.get_by_text(f"{name} is saved")).to_be_visible()


def test_admin_says_all_nine_rules_without_a_path_or_any_syntax(site, visit):
    page = visit(site, "/rules", "admin")
    differs = {"Comparison": "is not"}
    write(page, "confirm", None, ticks=["The requester confirms"])
    write(page, "known", None, [("remembered customer", {"Comparison": "is missing"})])
    write(page, "own", None, [("customer (text, such as c1)", differs | {"With": "remembered"})])
    write(page, "pending", "cancel", [("status", differs | {"Value": "pending"})])
    write(page, "once", "exchange", [("exchanged", {"Value": "yes"})])
    gift = {"Comparison": "is not one of", "With": "gift cards"}
    methods = [("given method", differs | {"With": "paid with"}), ("given method", gift)]
    write(page, "method", "cancel", methods)
    write(page, "large", "cancel", [("amount", {"Value": "200"})], ["lead"])
    write(page, "huge", "cancel", [("amount", {"Value": "1000"})], ["lead", "finance"])
    write(page, "daily", "cancel", [("total amount", {"Value": "2000", "Unit": "$"})])
    monthly = {"For": "each customer", "Period": "this month", "Value": "3"}
    write(page, "monthly", "cancel", [("number of calls", monthly)])
    expect(page.locator("[data-rule=daily] .sentence")).to_have_text(
        "When the total of “amount” for each person today is over $2,000, "
        "a call of cancel is denied."
    )

    def refusal(name, **arguments):
        return outcome(site.api(), (name, arguments))["result"]["error"]

    def run(order, *approvers):
        call = outcome(site.api(), ("cancel", {"order": order, "method": "gift-1"}))
        for person in "agent", *approvers:
            assert site.api(person).decide(call["id"]).status_code == 200
        assert at_rest(site.api(), call)["status"] == "ok"

    assert refusal("cancel", order=2) == "own"
    assert refusal("cancel", order=4) == "pending"
    assert refusal("exchange", order=5) == "once"
    assert refusal("cancel", order=6, method="cash") == "method"
    assert "known" in outcome(site.api("colleague"), ("cancel", {"order": 9}))["result"]["error"]
    run(1001, "lead", "treasurer")
    assert refusal("cancel", order=1000) == "daily"
    run(201, "lead")
    run(10)
    assert refusal("cancel", order=11) == "monthly"
    page.reload()
    expect(page.locator("[data-rule=large]")).to_contain_text("2 of 2 questions approved unchanged")
    assert_accessible(page)


def test_rule_is_written_tried_and_enforced_on_a_phone_without_scripts(site, visit):
    page = visit(site, "/rules/_new", "admin", java_script_enabled=False, viewport=PHONE)
    page.get_by_role("button", name="All writing tools").press("Enter")
    page.get_by_label("Add a condition").select_option(label="amount (number, such as 90)")
    page.get_by_role("button", name="Update the conditions").press("Enter")
    page.get_by_label("Value", exact=True).fill("50")
    page.get_by_label("Deny the call").press("Space")
    page.get_by_label("Only watch").press("Space")
    page.get_by_role("button", name="Try it on the past").press("Enter")
    expect(page.locator("[data-trial]")).to_contain_text("denied 1")
    page.get_by_role("button", name="Create rule").press("Enter")
    expect(page.get_by_text("It only watches until")).to_be_visible()
    assert outcome(site.api(), ("cancel", {"order": 60}))["status"] == "ok"
    page.get_by_role("button", name="Enforce").press("Enter")
    expect(page.get_by_text("is enforced")).to_be_visible()
    assert outcome(site.api(), ("cancel", {"order": 60}))["status"] == "denied"


def test_conditions_move_up_when_one_is_removed(site, visit):
    page = visit(site, "/rules/_new?tool=cancel", "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    for number, (subject, value) in enumerate([("amount", "5"), ("status", "lost")], 1):
        row = page.get_by_role("group", name=f"Condition {number}")
        choose(page, row, "Add a", subject)
        row.get_by_label("Value", exact=True).fill(value)
    expect(page.locator(".sentence")).to_contain_text("“amount” is over 5 and “status” is “lost”")
    assert_accessible(page)
    page.get_by_role("button", name="Remove condition 1").click()
    expect(page.locator(".sentence")).to_contain_text("When “status” is “lost”, a call")
    expect(page.get_by_label("Value", exact=True)).to_have_value("lost")
