"""`envoy_panel` and the context that it signs."""

import re

import pytest
from flask import render_template_string
from playwright.sync_api import expect

from envoy_flask.blueprints.chat import page_context
from tests.support.browser import assert_accessible
from tests.support.chat_page import say
from tests.support.public import chat_path, open_assistant, start, wait_until_idle

PAGE = """<!doctype html><html lang="en"><title>Shop</title>
<style nonce="n0nce">
  * { color: rgb(120, 0, 0) !important; text-transform: uppercase !important; }
  button, dialog, iframe, envoy-panel { display: none !important; }
</style>
<main><h1>Shop</h1><p class="launcher panel">Sale</p></main>
{{ envoy_panel(**options) }}"""


def add_page(site):
    """Returns the options that the page gives its panel, for the test to fill."""
    options = {}
    site.app.add_url_rule("/shop", "shop", lambda: render_template_string(PAGE, options=options))
    return options


def context_for(client):
    return re.search(r'data-context="([^"]+)"', client.flask.get("/shop").text)[1]


def test_context_reaches_the_model_only_as_signed_for_this_person(site, provider, monkeypatch):
    add_page(site).update(context="Order 1042")
    agent = site.signed_in()
    signed = context_for(agent)
    chat = chat_path(agent, start(agent, "/panel?toolset=test", context=signed))
    start(agent, f"{chat}/messages", context=signed)
    wait_until_idle(agent, chat)
    assert ["Order 1042" in text for text in provider.requests[1].user_texts] == [True, True]

    for other in ["Order 7", f"x{signed}", context_for(site.signed_in("colleague"))]:
        for path in ("/panel", f"{chat}/messages"):
            assert start(agent, path, context=other).status_code == 403
    monkeypatch.setattr(page_context, "LIFETIME_SECONDS", -1)
    late = agent.post("/panel", data={"text": "My draft", "context": signed})
    assert (late.status_code, "Reload" in late.text, "My draft" in late.text) == (403, True, True)
    assert len(agent.get("/api/chats").json["chats"]) == 1


def test_panel_begins_afresh_when_its_chat_is_gone_or_somebody_elses(site):
    chat_id = site.api().new_chat()
    assert site.signed_in().get(f"/panel?chat={chat_id}").location.endswith(chat_id)
    assert site.signed_in("colleague").get(f"/panel?chat={chat_id}").status_code == 200


def test_panels_choices_are_checked_like_a_persons_own(site):
    admin = site.api("admin")
    assert admin.put("/api/toolsets/till", json={"roles": ["finance"]}).status_code == 200
    assert start(site.signed_in(), "/panel?toolset=till").status_code == 403
    assert "no toolset 'typo'" in start(site.signed_in(), "/panel?toolset=typo").json["error"]


def test_panel_is_left_out_for_whoever_could_not_use_it(make_site):
    site = make_site(authorize=lambda user: user.id != "colleague")
    options = add_page(site)

    def has_panel(user):
        return "<envoy-panel" in site.signed_in(user).flask.get("/shop").text

    assert [has_panel(user) for user in ("agent", "colleague", None)] == [True, False, False]
    options.update(public=open_assistant(site).rpartition("/")[2])
    assert has_panel(None)
    assert "Set-Cookie" not in site.app.test_client().get("/shop").headers
    open_assistant(site, public=False)
    assert not has_panel(None)


def test_public_panel_takes_no_choices(site):
    with pytest.raises(TypeError, match="Leave out toolset"):
        site.app.jinja_env.globals["envoy_panel"](public="x", toolset="test")


def test_public_panel_works_under_a_nonce_policy_and_no_style_leaks(site, provider, serve, page):
    options = add_page(site)

    @site.app.after_request
    def harden(response):
        response.headers["X-Frame-Options"] = "DENY"
        response.headers["Content-Security-Policy"] = (
            "default-src 'none'; script-src 'nonce-n0nce'; style-src 'nonce-n0nce'; "
            "frame-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
        )
        return response

    public = open_assistant(site, openers=["Do you ship?"])
    options.update(public=public.rpartition("/")[2], nonce="n0nce", context="<b>Lamps</b>")
    page.goto(serve(site).replace(site.rt.url_prefix, "/shop"))
    launcher = page.get_by_role("button", name="Assistant")
    expect(launcher).to_have_css("color", "rgb(255, 255, 255)")
    expect(launcher).to_have_css("text-transform", "none")
    expect(page.get_by_text("Sale")).to_have_css("position", "static")

    launcher.click()
    expect(page.get_by_role("dialog")).to_contain_text("<b>Lamps</b>")
    panel = page.frame_locator("envoy-panel iframe")
    panel.get_by_role("button", name="Do you ship?").click()
    expect(panel.locator(".reply")).to_have_text("OK.")
    assert "<b>Lamps</b>" in provider.requests[0].last_user_text

    new_tab = page.get_by_role("link", name="Open in a new tab")
    expect(new_tab).to_have_attribute("href", re.compile("chat="))
    page.goto(new_tab.get_attribute("href"))
    say(page, "And returns?")
    expect(page.locator(".reply")).to_have_text(["OK.", "OK."])
    page.get_by_role("link", name="New chat").click()
    expect(page.get_by_role("link", name="Continue")).to_be_visible()
    assert_accessible(page)
