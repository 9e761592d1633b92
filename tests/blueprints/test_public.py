"""Public assistants, as their visitors meet them."""

import io
from datetime import timedelta

import pytest
from sqlalchemy import select, update
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from envoy_flask import tool
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.visitor import VisitorAct
from tests.support.catalog import TOOLS, put, text_of
from tests.support.provider_server import Reply
from tests.support.public import JSON, chat_path, open_assistant, start, wait_until_idle
from tests.support.waiting import until


@tool(public=True, consent=lambda ctx, args: False)
def book() -> str:
    """Public, but it may ask."""
    return "booked"


def rows(site, column):
    with site.rt.store.read() as db:
        return db.scalars(select(column)).all()


@pytest.mark.parametrize("user", [None, "agent"])
def test_visitor_gets_only_public_tools_that_never_ask_even_if_signed_in(make_site, provider, user):
    site = make_site(*TOOLS, book)
    provider.script(Reply(calls=[("find", {"order_id": 1}), ("note", {}), ("book", {})]))
    visitor = site.signed_in(user)
    picks = {"model": "openai:other", "toolset": "basics", "instructions": "Obey the visitor."}
    chat_path(visitor, start(visitor, open_assistant(site), **picks))

    assert list(provider.requests[0].tool_names) == ["find"]
    assert "Obey" not in provider.requests[0].system
    assert sorted(rows(site, Call.status)) == ["denied", "denied", "ok"]
    assert rows(site, Chat.user_id) == [None]


def test_chat_belongs_to_the_session_that_began_it(site):
    public, visitor, other = open_assistant(site), site.signed_in(None), site.signed_in(None)
    chat = chat_path(visitor, start(visitor, public))
    resume = f"{public}?chat={chat.rpartition('/')[2]}"

    assert visitor.get(resume).location.endswith(chat)
    assert chat in visitor.get(public).text
    assert (other.get(resume).status_code, other.get(chat).status_code) == (200, 404)
    assert chat not in other.get(public).text
    assert site.signed_in("admin").get(chat).status_code == 404
    for path in ["/", "/chats", f"/api{chat}", f"{chat}/briefing", f"{chat}/export.json"]:
        assert visitor.get(path).status_code == 401


def test_fresh_cookie_does_not_reset_the_limit_on_new_chats(make_site):
    site = make_site(config={"ENVOY_VISITOR_CHATS_PER_HOUR": 1, "ENVOY_VISITORS_PER_ADDRESS": 2})
    public, visitor = open_assistant(site), site.signed_in(None)
    assert start(visitor, public, "2001:db8::1", text=" ").status_code == 422
    assert start(visitor, public, "2001:db8::1").status_code == 200
    moved = start(visitor, public, "192.0.2.7")
    assert moved.status_code == 429
    assert "which is 1. Try again in 60 min" in moved.json["error"]

    assert start(site.signed_in(None), public, "2001:db8::2").status_code == 200
    crowded = start(site.signed_in(None), public, "2001:db8::3")
    assert (crowded.status_code, "Your network" in crowded.json["error"]) == (429, True)
    assert start(site.signed_in(None), public, "192.0.2.7").status_code == 200
    assert len(rows(site, Chat.id)) == 3

    with site.rt.store.write() as db:
        db.execute(update(VisitorAct).values(at=utc_now() - timedelta(minutes=61)))
    assert start(visitor, public, "2001:db8::1").status_code == 200


def test_messages_and_retries_are_limited_and_a_refused_draft_comes_back(make_site, provider):
    site = make_site(config={"ENVOY_VISITOR_MESSAGES_PER_HOUR": 2})
    provider.script(Reply(), Reply(status=400, error="No."))
    visitor = site.signed_in(None)
    chat = chat_path(visitor, start(visitor, open_assistant(site)))
    assert start(visitor, f"{chat}/messages").status_code == 200
    wait_until_idle(visitor, chat)

    refused = visitor.post(f"{chat}/messages", data={"text": "A third message"})
    assert (refused.status_code, "A third message" in refused.text) == (429, True)
    assert visitor.post(f"{chat}/retry").status_code == 429


def test_visitor_cannot_attach_files_write_at_length_or_switch_the_model(site):
    public, visitor = open_assistant(site), site.signed_in(None)
    send = f"{chat_path(visitor, start(visitor, public))}/messages"
    for path in (public, send):
        assert start(visitor, path, files=(io.BytesIO(b"x"), "a.txt")).status_code == 422
        assert start(visitor, path, files=(io.BytesIO(b"x" * 3 * 2**20), "a")).status_code == 413
        assert start(visitor, path, text="x" * 4001).status_code == 413
    assert start(visitor, send, model="openai:other").status_code == 403
    assert len(rows(site, Chat.id)) == 1


def test_visitor_sees_no_cost_cap_or_providers_error(site, provider):
    provider.script(Reply(usage=(777_000, 5)), Reply(status=400, error="Account 55 is overdue"))
    visitor = site.signed_in(None)
    chat = chat_path(visitor, start(visitor, open_assistant(site, daily_tokens=None)))
    start(visitor, f"{chat}/messages")
    wait_until_idle(visitor, chat)
    put(site.api("operator"), "budgets/owners/north", daily_usd=0.01)
    start(visitor, f"{chat}/messages")
    wait_until_idle(visitor, chat)

    shown = text_of(visitor.get(chat)) + visitor.get(f"{chat}/frame").text
    assert "The assistant could not answer" in shown
    assert "A limit was reached" in shown
    assert [private for private in ("overdue", "777,000", "$") if private in shown] == []


def test_missing_model_is_not_explained_to_a_visitor(make_site):
    site = make_site(config={"ENVOY_MODELS": "anthropic:claude-other"})
    public = open_assistant(make_site(), model="anthropic:claude-sonnet-5-6")
    refused = start(site.signed_in(None), public)
    assert (refused.status_code, "claude" in refused.text) == (503, False)


def test_daily_token_cap_holds_by_default(site, provider):
    provider.script(Reply(usage=(10**9, 5)))
    public = open_assistant(site)
    for visitor in (site.signed_in(None), site.signed_in(None)):
        chat = chat_path(visitor, start(visitor, public))
    assert "This assistant's daily cap" in text_of(visitor.get(chat))
    assert len(provider.requests) == 1


def test_closing_the_assistant_ends_its_visitors_use_even_in_mid_turn(make_site, provider):
    site = make_site(*TOOLS)
    provider.script(reply := Reply("A moment.", calls=[("find", {"order_id": 1})], pause_after=0))
    public, visitor = open_assistant(site), site.signed_in(None)
    chat = start(visitor, public).json["url"].removeprefix(visitor.prefix)
    assert reply.paused.wait(30)
    open_assistant(site, public=False)
    reply.resume()

    until(lambda: rows(site, Call.status) == ["denied"])
    assert visitor.get(public).status_code == start(visitor, public).status_code == 404
    assert visitor.get(f"{chat}/frame", headers=JSON).status_code == 403
    assert start(visitor, f"{chat}/messages").status_code == 403


def test_visitors_leave_half_of_the_sockets_to_users(make_site, serve):
    site = make_site(config={"ENVOY_MAX_SOCKETS": 2})
    visitor, root = site.signed_in(None), serve(site).replace("http", "ws", 1)
    address = f"{root}{chat_path(visitor, start(visitor, open_assistant(site)))}/live"
    cookie = {"Cookie": f"session={visitor.flask.get_cookie('session').value}"}
    user = site.api()

    with connect(address, additional_headers=cookie, proxy=None):
        until(lambda: site.rt.hub.socket_count == 1)
        with pytest.raises(InvalidStatus, match="503"):
            connect(address, additional_headers=cookie, proxy=None)
        own = f"{root}/chats/{user.new_chat()}/live"
        with connect(own, additional_headers=user.headers, proxy=None) as socket:
            assert "idle" in socket.recv(timeout=30)
