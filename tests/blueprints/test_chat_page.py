import io
import re
import threading

import pytest
from sqlalchemy import event

from envoy_flask import ToolContext, tool
from envoy_flask.chats import commands
from envoy_flask.live import display
from envoy_flask.person import Person
from tests.support.chat_page import PNG, TOOLS
from tests.support.driving import time_out
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


@pytest.fixture
def site(make_site):
    return make_site(*TOOLS)


def page_of(site, chat):
    response = site.signed_in().get(f"/chats/{chat['id']}")
    assert response.status_code == 200
    return " ".join(response.text.split())


def test_nothing_of_a_chat_reaches_anybody_else(site, provider):
    provider.script(Reply(calls=[("report", {}), ("refund", {"amount": 1})]))
    chat = site.api().ask()
    url, call = f"/chats/{chat['id']}", f"/chats/{chat['id']}/calls/{calls_of(chat)[1]['id']}"
    file = re.search(rf"{url}/files/\w+", page_of(site, chat))[0]
    form = {"decision": "approve", "revision": 1, "happened": "yes", "text": "x", "model": "a:b"}
    posts = [f"{url}/{action}" for action in ("messages", "stop", "retry", "model", "decisions")]
    for user in ("admin", "outsider"):
        other = site.signed_in(user)
        for path in (url, f"{url}/frame", f"{call}/output", file):
            assert other.get(path).status_code == 404, path
        for path in (*posts, f"{call}/decision", f"{call}/resolution"):
            assert other.post(path, data=form).status_code == 404, path
        assert chat["id"] not in other.get("/").text


def test_a_decision_must_name_the_arguments_that_the_page_showed(site, provider):
    provider.script(Reply(calls=[("refund", {"amount": 1})]))
    chat = site.api().ask()
    path = f"/chats/{chat['id']}/calls/{calls_of(chat)[0]['id']}/decision"
    me = site.signed_in()
    assert me.post(path, data={"decision": "approve"}).status_code == 422
    assert me.post(path, data={"revision": 1}).status_code == 422
    assert me.post(path, data={"decision": "approve", "revision": 7}).status_code == 409
    assert calls_of(site.api().chat(chat["id"]))[0]["status"] == "pending"


def test_a_stale_tab_is_refused_and_keeps_its_draft(site, provider):
    provider.script(Reply(calls=[("refund", {"amount": 1})]))
    chat = site.api().ask()
    response = site.signed_in().post(f"/chats/{chat['id']}/messages", data={"text": "My <draft>"})
    assert response.status_code == 409
    assert "My &lt;draft&gt;</textarea>" in response.text


def test_a_refused_first_message_leaves_no_chat_and_comes_back_filled_in(make_site):
    me = make_site(config={"ENVOY_MAX_MESSAGE_CHARS": 3}).signed_in()
    response = me.post("/", data={"text": "Too long", "title": "Mine", "instructions": "Be brief"})
    assert response.status_code == 413
    assert all(typed in response.text for typed in ("Too long<", '"Mine"', "Be brief<"))
    assert "Your chats will be listed here" in response.text


def test_with_no_model_an_operator_is_guided_to_the_providers_page(make_site):
    site = make_site(config={"ENVOY_MODELS": "", "ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""})
    assert "Add a provider" in site.signed_in("operator").get("/").text
    assert "No model is connected yet" in site.signed_in().get("/").text


def test_card_shows_defaults_hidden_characters_and_the_whole_of_a_long_value(site, provider):
    note = "pay\u202e09\u200b<b>" + "n" * 9000 + "the end"
    calls = [("refund", {"amount": "1"}), ("refund", {"amount": 2, "note": note})]
    provider.script(Reply(calls=calls))
    page = page_of(site, site.api().ask())
    assert '<bdi class="value">none</bdi>' in page
    assert all(part in page for part in ("U+202E", "U+200B", "&lt;b&gt;", "the end", "9,017 char"))
    assert not re.search("[\u202e\u200b]", page)


def test_a_long_output_says_that_it_is_cut_and_links_to_the_whole(site, provider):
    provider.script(Reply(calls=[("report", {})]))
    chat = site.api().ask()
    page = page_of(site, chat)
    assert "The first 6,000 of 10,008 characters" in page
    assert "\0" not in page
    whole = site.signed_in().get(f"/chats/{chat['id']}/calls/{calls_of(chat)[0]['id']}/output")
    assert (whole.mimetype, whole.text[-7:]) == ("text/plain", "the end")


def test_only_plain_images_are_served_as_what_they_claim_to_be(site, provider):
    provider.script(Reply(calls=[("report", {})]))
    me, chat_id = site.signed_in(), site.api().new_chat()
    me.post(f"/chats/{chat_id}/messages", data={"files": (io.BytesIO(PNG), "mine.png")})
    paths = re.findall(r'href="/assistant(\S+/files/\w+)"', page_of(site, me.wait(chat_id)))
    mine, chart, html = map(me.get, paths)
    assert (mine.data, chart.mimetype) == (PNG, "image/png")
    assert html.mimetype == "application/octet-stream"
    assert html.headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply("Half", stop="length"), "cut off"),
        (Reply("No", stop="refusal"), "refused"),
        (Reply("Hi", usage=(1200, 34)), "1,200 in, 34 out"),
        (Reply("Hi", usage=(1200, 34)), "1,234 tokens"),
        (Reply(calls=[("look_up", {"order_id": 1})]), "step limit was reached"),
    ],
)
def test_page_says_how_a_reply_ended_and_what_it_used(make_site, provider, reply, words):
    site = make_site(*TOOLS, config={"ENVOY_MAX_STEPS": 1})
    provider.script(reply)
    assert words in page_of(site, site.api().ask())


def test_card_shows_progress_and_then_a_late_result(make_site, provider):
    timed_out = threading.Event()

    @tool
    def slow(ctx: ToolContext) -> str:
        """Outlast the timeout."""
        ctx.progress("Halfway there")
        timed_out.wait(30)
        return "Done after all"

    site = make_site(slow)
    provider.script(Reply(calls=[("slow", {})]))
    chat = {"id": site.api().new_chat()}
    site.api().send(chat["id"])
    until(lambda: "Halfway there" in page_of(site, chat))
    time_out(site.rt)
    site.api().wait(chat["id"])
    timed_out.set()
    until(lambda: "late result: ok" in page_of(site, chat))
    assert "Done after all" in page_of(site, chat)


def test_a_longer_chat_takes_no_more_queries(site, provider):
    provider.respond = lambda request: Reply(
        calls=[("look_up", {"order_id": 1})] * (len(provider.requests) % 2), text="Well."
    )
    api, me, queries = site.api(), site.signed_in(), []
    chat = api.ask()

    def count():
        queries.clear()
        me.get(f"/chats/{chat['id']}")
        return queries.count(threading.current_thread())

    event.listen(
        site.rt.store.engine,
        "before_cursor_execute",
        lambda *_: queries.append(threading.current_thread()),
    )
    count()
    short = count()
    for _ in range(3):
        api.send(chat["id"])
        api.wait(chat["id"])
    assert count() == short


@pytest.mark.parametrize(
    ("dollars", "text"),
    [(None, "cost unknown"), (0, "$0.00"), (0.00001, "under $0.0001"), (1234.5, "$1,234.50")],
)
def test_a_cost_is_zero_only_when_it_is_zero(dollars, text):
    assert display.cost(dollars) == text


def test_page_shows_a_retry_while_it_waits(site, provider):
    provider.script(Reply(status=429, error="Slow down", retry_after=20))
    chat = {"id": site.api().new_chat()}
    site.api().send(chat["id"])
    until(lambda: 'id="activity-' in page_of(site, chat))
    site.signed_in().post(f"/chats/{chat['id']}/stop")
    page = page_of(site, site.api().wait(chat["id"]))
    assert "Stopped." in page
    assert 'id="activity-' not in page


def test_a_call_that_the_provider_ran_is_marked_and_has_no_badge(site, provider):
    provider.script(Reply("Found it.", searches=["oak tables"]))
    page = page_of(site, site.api().ask())
    assert "run by the provider" in page
    assert "oak tables" in page
    assert "call-status" not in page


def test_card_says_whom_it_waits_for_and_then_who_decided_on_what(site, provider):
    provider.script(Reply(calls=[("refund", {"amount": 900})]))
    chat = site.api().ask()
    page = page_of(site, chat)
    assert "Nobody else is known to hold the finance role" in page
    assert 'value="approve"' not in page
    site.api("treasurer").decide(calls_of(chat)[0]["id"], arguments={"amount": 600})
    page = page_of(site, site.api().wait(chat["id"], "idle"))
    assert "Edited and approved by <bdi>treasurer</bdi> for <bdi>finance</bdi>" in page
    assert '<bdi class="value">600</bdi>' in page


def test_an_assistant_starts_in_one_click_and_its_visitor_gets_no_sidebar_or_costs(site):
    assistant = {"name": "Desk", "toolset": "test", "openers": ["Hello there"], "public": True}
    assert site.api("admin").put("/api/assistants/desk", json=assistant).status_code == 200
    assert "Hello there" in site.signed_in().get("/").text
    started = site.signed_in().post("/", data={"assistant": "desk", "opener": "Hello there"})
    assert site.api().wait(started.location.rpartition("/")[2])["messages"][1]["text"] == "OK."

    guest = site.signed_in(None)
    with guest.flask.session_transaction() as cookie:
        cookie["envoy_visitor"] = "guest"
    person = Person.visitor("guest", "north")
    chat = commands.create(site.rt.chats, person, commands.NewChat(assistant="desk"), "page")
    url = f"/chats/{chat.id}"
    assert guest.post(f"{url}/messages", data={"text": "Hi"}).status_code == 303
    until(lambda: guest.get(f"{url}/frame").json["state"] == "idle")
    page = guest.get(url).text
    assert "OK." in page
    assert not any(part in page for part in ("sidebar", "cost", "Delete turn"))
