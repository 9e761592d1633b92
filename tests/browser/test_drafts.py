"""A draft is long text, belongs to one record, and is never sent twice."""

import pytest
from flask import render_template_string
from playwright.sync_api import expect

from envoy_flask import Question, ToolContext, tool
from tests.support.catalog import put
from tests.support.chat_page import expect_state, say
from tests.support.desk import asks_for


@pytest.fixture
def admin(site, visit):
    page = visit(site, "/prompts/_new", "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    root = page.url.removesuffix("/prompts/_new")
    return page, lambda path: page.goto(root + path)


def test_copy_keeps_its_own_text_and_neither_name_nor_ticks(site, admin):
    page, go = admin
    for key in "ab":
        put(site.api("admin"), f"toolsets/{key}", description=key, tools=[])
    go("/toolsets/_new?copy=a")
    page.locator("[name=key]").fill("mine")
    page.locator("[name=tools]").first.check()
    page.locator("[name=description]").fill("From a")
    go("/toolsets/_new?copy=b")
    expect(page.locator("[name=description]")).to_have_value("b")
    go("/toolsets/_new?copy=a")
    expect(page.locator("[name=description]")).to_have_value("From a")
    expect(page.locator("[name=key]")).not_to_have_value("mine")
    expect(page.locator("[name=tools]:checked")).to_have_count(0)
    page.get_by_role("button", name="Discard it").click()
    expect(page.locator("[name=description]")).to_have_value("a")
    assert page.evaluate("Object.keys(sessionStorage)") == []


def test_rule_keeps_its_message_only(admin):
    page, go = admin
    go("/rules/_new?tool=cancel")
    page.locator("[name=message]").fill("Ask Ann first")
    page.locator("[name=key]").fill("mine")
    page.reload()
    expect(page.locator("[name=message]")).to_have_value("Ask Ann first")
    expect(page.locator("[name=key]")).not_to_have_value("mine")
    go("/rules/_new")
    expect(page.locator("[name=message]")).to_have_value("")


def test_form_that_came_back_keeps_its_text(site, admin):
    page, go = admin
    put(site.api("admin"), "prompts/taken", body="x")
    page.get_by_label("Name").fill("taken")
    page.get_by_label("Text").fill("One")
    with page.expect_navigation():
        page.get_by_role("button", name="Create prompt").click()
    page.get_by_label("Text").fill("One, two")
    page.reload()
    expect(page.get_by_label("Text")).to_have_value("One, two")
    go("/prompts/_new")
    expect(page.get_by_label("Text")).to_have_value("One, two")


def test_price_typed_for_one_model_stays_off_anothers_form(site, visit):
    page = visit(site, "/prices/edit?model=lab:one", "operator")
    page.get_by_label("Input").fill("7")
    page.goto(page.url.replace("one", "two"))
    expect(page.locator("[name=model]")).to_have_value("lab:two")
    expect(page.get_by_label("Input")).to_have_value("")


def test_answer_to_a_question_survives_a_reload(make_site, visit, provider):
    @tool(access="read")
    def ship(ctx: ToolContext) -> str:
        """Ship the order."""
        if ctx.answer is None:
            raise Question("Where to?", {"properties": {"address": {"type": "string"}}})
        return ctx.answer["address"]

    site = make_site(ship)
    provider.script(asks_for(("ship", {})))
    page = visit(site, f"/chats/{site.api().new_chat()}")
    say(page, "Ship it")
    page.get_by_label("address").fill("1 Long Lane")
    page.reload()
    expect(page.get_by_label("address")).to_have_value("1 Long Lane")
    page.get_by_role("button", name="Answer", exact=True).click()
    page.wait_for_function("() => sessionStorage.length === 0")


@pytest.mark.parametrize("place", ["first page", "chat", "panel"])
def test_restored_message_whose_answer_was_lost_goes_once(make_site, shop, visit, provider, place):
    site = make_site(shop.refund())
    site.app.add_url_rule(
        "/assistant/host", "host", lambda: render_template_string("{{ envoy_panel() }}")
    )
    if place == "panel":
        page = visit(site, "/host")
        page.get_by_role("button", name="Assistant").click()
        view = page.frame_locator("iframe")
        expect(view.locator("[data-welcome]")).to_be_visible()
        page.frames[1].wait_for_load_state()
        say(view, "Hello")
        expect(view.locator(".reply")).to_have_text("OK.")
        expect_state(view, "idle")
    else:
        view = page = visit(site, f"/chats/{site.api().new_chat()}" if place == "chat" else "/")
    page.frames[-1].wait_for_load_state()
    box = view.get_by_role("textbox", name="Message")

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    action = view.locator("[data-composer]").get_attribute("action")
    page.route(lambda url: url.endswith(action), lose_the_answer, times=1)
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        say(view, "Refund")
    page.reload()
    expect(box).to_have_value("Refund")
    if place != "first page":
        expect_state(view, "idle")
    page.frames[-1].wait_for_load_state()
    box.press("Enter")
    expect(box).to_have_value("")
    (chat,) = site.api().get("/api/chats").json["chats"]

    def times_sent():
        return [each["text"] for each in site.api().chat(chat["id"])["messages"]].count("Refund")

    assert times_sent() == 1
    expect_state(view, "idle")
    say(view, "Refund")
    expect(view.locator(".bubble", has_text="Refund")).to_have_count(2)
    assert times_sent() == 2
