"""Pages never mislead, and never lose what was typed."""

import pytest
from flask import render_template_string
from playwright.sync_api import expect

from tests.support.browser import until_heard
from tests.support.catalog import put
from tests.support.chat_page import expect_state, say
from tests.support.desk import asks_for
from tests.support.provider_server import Reply
from tests.support.servers import PASSWORD
from tests.support.shop import refund
from tests.support.waiting import until


def box_of(page):
    return page.get_by_role("textbox", name="Message")


def test_draft_survives_a_reload_a_stale_token_and_a_lost_answer(site, visit, provider):
    page = visit(site, f"/chats/{(chat_id := site.api().new_chat())}")
    box_of(page).fill("2*3*4")
    page.set_input_files(
        "[name=files]", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"x"}
    )
    page.reload()
    expect(box_of(page)).to_have_value("2*3*4")
    expect(page.get_by_text("Attach again: a.txt")).to_be_visible()

    page.evaluate("document.querySelector('meta[name=csrf-token]').content = 'stale'")
    lost = []

    def lose_the_answer(route):
        answer = route.fetch()
        if answer.ok and not lost:
            lost.append(route.abort())
        else:
            route.fulfill(response=answer)

    page.route("**/messages", lose_the_answer)
    page.evaluate("""() => new MutationObserver(() => {
      window.wasTold ||= document.body.textContent.includes("will not count twice");
    }).observe(document.body, { childList: true, subtree: true })""")
    box_of(page).press("Enter")
    page.wait_for_function("() => window.wasTold")
    expect(page.locator(".reply")).to_have_text("OK.")
    expect_state(page, "idle")
    box_of(page).press("Enter")
    expect(box_of(page)).to_have_value("")
    expect(page.locator(".bubble")).to_have_text("2*3*4")
    assert len(site.api().chat(chat_id)["messages"]) == 2


def test_double_click_on_stop_sends_nothing_and_the_turn_can_be_redone(site, visit, provider):
    provider.script(Reply(["a", "b"], pause_after=1))
    page = visit(site, f"/chats/{site.api().new_chat()}")
    say(page, "Frist")
    expect(page.locator(".reply")).to_have_text("a")
    box_of(page).fill("Half")
    page.get_by_role("button", name="Stop").click()
    expect_state(page, "idle")
    page.locator(".send").dispatch_event("click", {"detail": 2})
    page.get_by_role("button", name="Answer again").click()
    expect(page.locator(".reply")).to_have_text("OK.")
    page.locator(".from-user").hover()
    page.get_by_role("link", name="Edit message").click()
    box_of(page).fill("First")
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".bubble")).to_have_text("First")
    expect(box_of(page)).to_have_value("Half")


def test_editors_draft_comes_back_and_is_set_against_anothers_save(site, visit):
    put(admin := site.api("admin"), "prompts/p", body="a\nb\nc")
    page = visit(site, "/prompts/p/edit", "admin")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Text").fill("A\nb\nc")
    put(admin, "prompts/p", body="a\nb\nc\nd")
    page.reload()
    expect(page.get_by_text("Your unsaved text is back")).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Theirs: a b c d")).to_be_visible()
    expect(page.get_by_label("Text")).to_have_value("A\nb\nc")
    page.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_text("p is saved.")).to_be_visible()
    # The words show before this page's script has dropped the draft.
    page.wait_for_load_state()
    # With a route there is no cache, so Back sends the refused form again without asking.
    page.route("**/edit", lambda route: route.continue_())
    page.go_back()
    assert page.evaluate("Object.keys(sessionStorage)") == []


def test_text_in_another_encoding_is_chosen_by_its_first_lines(site, visit, provider):
    page = visit(site, f"/chats/{site.api().new_chat()}")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": "Привет".encode("cp1251")}
    page.set_input_files("[name=files]", file)
    say(page, "Read")
    page.get_by_label("Encoding of a.csv").select_option(label="Cyrillic (windows-1251)")
    expect(page.locator(".encoding pre")).to_have_text("Привет")
    page.get_by_role("button", name="This reads right").click()
    until(lambda: provider.requests)
    assert "Привет" in provider.requests[0].last_user_text


def test_enter_makes_a_line_on_a_phone(site, visit):
    page = visit(site, has_touch=True, is_mobile=True)
    say(page, "One")
    expect(box_of(page)).to_have_value("One\n")


def test_password_change_ends_other_pages_and_sign_out_ends_drafts(standalone, serve, new_page):
    def sign_in(page, password):
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()

    page, other = new_page(), standalone.signed_in("admin")
    other.submit("/tokens", label="Mine")
    page.goto(f"{serve(standalone)}/prompts/_new")
    page.on("dialog", lambda dialog: dialog.accept())
    sign_in(page, PASSWORD)
    page.wait_for_url("**/prompts/_new")
    page.get_by_label("Text").fill("Half a thought")
    other.submit(
        "/password",
        current=PASSWORD,
        password="another one",
        again="another one",
    )
    assert "Mine" not in other.get("/tokens").text
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page, "another one")
    expect(page.get_by_label("Text")).to_have_value("Half a thought")
    page.locator("summary", has_text="admin").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    assert page.evaluate("Object.keys(sessionStorage)") == []


@pytest.fixture
def hosted(make_site, visit, shop):
    """A page of the host's with the panel open, which lists the outcomes that it is told."""
    site = make_site(shop.refund())
    listen = """<script>
      told = []; addEventListener('envoy:call-settled', (e) => told.push(e.detail.status))
    </script>"""
    site.app.add_url_rule(
        "/assistant/host/<n>",
        "host",
        lambda n: render_template_string(listen + "{{ envoy_panel(toolset='test') }}"),
    )
    page = visit(site, "/host/1")
    page.get_by_role("button", name="Assistant").click()
    return site, page, page.frame_locator("iframe")


def test_panel_finds_the_chat_of_a_send_that_it_left(hosted):
    site, page, panel = hosted
    page.route(
        "**/panel?*",
        lambda route: route.fetch() if route.request.method == "POST" else route.continue_(),
    )
    say(panel, "Hello")
    until_heard(page, lambda: site.api().get("/api/chats").json["chats"])
    page.goto(page.url.replace("host/1", "host/2"))
    expect(panel.locator(".bubble")).to_have_text("Hello")
    expect(box_of(panel)).to_have_value("")


def test_panel_tells_of_an_earlier_chats_call_and_says_when_it_is_offline(hosted, provider):
    site, page, panel = hosted
    provider.script(asks_for(refund(600)))
    say(panel, "Refund")
    expect_state(panel, "waiting")
    call = panel.locator("[data-call]").get_attribute("data-call")
    page.get_by_role("button", name="New chat").click()
    expect(panel.locator("[data-welcome]")).to_be_visible()
    site.api("treasurer").decide(call)
    page.wait_for_function("() => told[0] === 'ok'")
    page.context.set_offline(True)
    page.get_by_role("button", name="New chat").click()
    expect(page.get_by_text("The assistant cannot be shown")).to_be_visible()
    page.context.set_offline(False)
    expect(panel.locator("[data-welcome]")).to_be_visible()
