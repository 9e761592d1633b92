import re

import pytest
from sqlalchemy import select, update

from envoy_flask import Ask, Secret, tool
from envoy_flask.audit import retention
from envoy_flask.audit.copies import REMOVED
from envoy_flask.audit.seal_check import verify
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.feedback import Feedback
from envoy_flask.tools.masking import MASK
from tests.support.catalog import put
from tests.support.host import User, calls_of
from tests.support.provider_server import Reply


@tool(access="read")
def unlock(door: str, pin: Secret[str]) -> str:
    """Unlock."""
    return f"{door} is open"


@tool(consent=lambda *_: Ask("Money", "finance"))
def pay(amount: int) -> str:
    """Pay."""
    return "Paid"


@pytest.fixture
def site(make_site):
    site = make_site(unlock, pay)
    admin = site.api("admin")
    put(admin, "prompts/tone", body="Be brief.")
    put(admin, "assistants/desk", name="Desk", toolset="test", prompts=["tone"])
    return site


def talk(site, provider, *words, user="agent"):
    api = site.api(user)
    chat_id = api.new_chat(toolset=None, assistant="desk")
    for word in words:
        provider.script(Reply(f"Answer to {word}"))
        api.send(chat_id, word)
        api.wait(chat_id, "idle")
    return chat_id


def rate(site, chat_id, turn, rating="down", user="agent", **more):
    path = f"/api/chats/{chat_id}/turns/{turn}/feedback"
    return site.api(user).put(path, json={"rating": rating, **more})


def listed(site, query=""):
    return site.api("admin").get(f"/api/feedback?{query}").json["feedback"]


def stored(site):
    with site.rt.store.read() as session:
        return repr(session.execute(select(Feedback.__table__)).all())


def test_a_rating_shares_the_chat_up_to_its_turn_and_no_further(site, provider):
    chat_id = talk(site, provider, "alpha", "beta", "gamma")
    found = rate(site, chat_id, 2, note="<b>Wrong</b>").json
    assert [each["text"] for each in found["earlier"]] == ["alpha", "Answer to alpha"]
    assert [each["text"] for each in listed(site)[0]["messages"]] == ["beta", "Answer to beta"]
    assert "gamma" not in stored(site)
    page = site.signed_in("admin").get(f"/review/ratings/{found['id']}").text
    assert "Answer to alpha" in page
    assert "&lt;b&gt;Wrong" in page
    assert site.api("admin").get(f"/api/chats/{chat_id}").status_code == 404
    assert site.api("agent").get("/api/feedback").status_code == 403
    assert rate(site, chat_id, 2, user="admin").status_code == 404
    site.users["southern"] = User("southern", "south", {"admin"})
    assert site.api("southern").get(f"/api/feedback/{found['id']}").status_code == 404
    assert site.api("southern").get("/api/feedback").json["feedback"] == []


def test_rating_twice_changes_the_rating_and_bad_input_changes_nothing(site, provider):
    chat_id = talk(site, provider, "alpha")
    rate(site, chat_id, 1, note="Hm")
    rate(site, chat_id, 1, "up")
    assert rate(site, chat_id, 1, "sideways").status_code == 422
    assert rate(site, chat_id, 1, note="x" * 2001).status_code == 422
    assert rate(site, chat_id, 10**30).status_code == 404
    assert [(each["rating"], each["note"]) for each in listed(site)] == [("up", "Hm")]


def test_a_rating_outlasts_answer_again_and_each_can_be_taken_back(site, provider):
    chat_id, agent, pages = talk(site, provider, "alpha"), site.api(), site.signed_in()
    path = f"/chats/{chat_id}/turns/1/feedback"
    old_reply = re.search(r'name="reply" value="(\d+)"', pages.get(path).text)[1]
    first = rate(site, chat_id, 1).json
    put(site.api("admin"), "prompts/tone", body="Be kind.")
    provider.script(Reply("Better"))
    agent.post(f"/api/chats/{chat_id}/turns/1/again", json={})
    agent.wait(chat_id, "idle")
    stale = pages.post(path, data={"rating": "up", "note": "Kept", "reply": old_reply})
    assert (stale.status_code, "Kept" in stale.text) == (409, True)

    rate(site, chat_id, 1, "up")
    new, old = listed(site)
    assert (new["messages"][1]["text"], old["messages"][1]["text"]) == ("Better", "Answer to alpha")
    assert old["prompts"] == [{"name": "tone", "version": 1}]
    assert old["model"] == agent.chat(chat_id)["model"]

    marked = 'aria-label="Good reply" aria-current'
    pages.post(f"{path}/delete", data={"id": first["id"]})
    assert [each["id"] for each in listed(site)] == [new["id"]]
    assert marked in pages.get(f"/chats/{chat_id}").text
    assert agent.delete(f"/api{path}").status_code == 204
    assert listed(site) == []
    assert marked not in pages.get(f"/chats/{chat_id}").text


def test_a_secret_argument_is_masked_wherever_the_chat_repeats_it(site, provider):
    call = ("unlock", {"door": "front", "pin": "hunter2"})
    provider.script(Reply(calls=[call]), Reply("I used hunter2"))
    chat = site.api().ask("My pin is hunter2")
    found = rate(site, chat["id"], 1, note="It said hunter2").json
    assert "hunter2" not in stored(site)
    (shared,) = found["messages"][1]["calls"]
    assert shared["arguments"] == {"door": "front", "pin": MASK}
    assert (shared["tool"], shared["status"], shared["result"]) == ("unlock", "ok", "front is open")


def test_a_deleted_turn_leaves_every_rating_and_a_deleted_chat_takes_them_all(site, provider):
    chat_id = talk(site, provider, "alpha", "beta")
    rate(site, chat_id, 1), rate(site, chat_id, 2)
    site.api().delete(f"/api/chats/{chat_id}/turns/1")
    assert [each["turn"] for each in listed(site)] == [2]
    assert "alpha" not in stored(site)
    site.api().delete(f"/api/chats/{chat_id}")
    assert stored(site) == "[]"


def test_retention_takes_a_rating_with_its_chat(site, provider):
    assert rate(site, talk(site, provider, "alpha"), 1).status_code == 200
    put(site.api("admin"), "settings", chat_retention_days=30)
    with site.rt.store.write() as session:
        session.execute(update(Chat).values(active_at=utc_now().replace(year=2001, day=1)))
    retention.apply(site.rt.chats)
    assert stored(site) == "[]"


def test_forgetting_takes_their_ratings_and_their_words_in_a_colleagues(site, provider):
    chat_id = talk(site, provider, "alpha")
    rate(site, chat_id, 1)
    site.api().put(f"/api/chats/{chat_id}/readers/role:finance")
    copy = site.api("treasurer").post(f"/api/shared/{chat_id}/copy").json["id"]
    rate(site, copy, 1, user="treasurer")
    site.envoy.forget(site.users["agent"])
    assert [each["messages"][0]["text"] for each in listed(site)] == [REMOVED]
    assert "alpha" not in stored(site)
    assert REMOVED in site.signed_in("admin").get("/review").text


def test_ratings_are_filtered_and_paged(site, provider):
    first = talk(site, provider, "alpha", "beta")
    put(site.api("admin"), "prompts/tone", body="Be kind.")
    rate(site, first, 1), rate(site, first, 2, "up"), rate(site, talk(site, provider, "gamma"), 1)

    def asked(query):
        return [each["messages"][0]["text"] for each in listed(site, query)]

    assert asked("prompt=tone&version=1") == ["beta", "alpha"]
    assert asked("assistant=desk&rating=down") == ["gamma", "alpha"]
    assert asked("assistant=other") == asked("prompt=other") == []
    following = site.api("admin").get("/api/feedback?limit=2").json["next"]
    assert asked(f"before={following}") == ["alpha"]
    assert site.signed_in("admin").get("/review?version=x").status_code == 422


def test_review_lists_declined_and_edited_calls_from_the_ledger_alone(site, provider):
    agent, treasurer, admin = site.api(), site.api("treasurer"), site.signed_in("admin")
    treasurer.get("/api/approvals")

    def ask(amount):
        provider.script(Reply(calls=[("pay", {"amount": amount})]))
        chat = agent.ask("Private words", toolset=None, assistant="desk")
        assert rate(site, chat["id"], 1).status_code == 409
        return chat["id"], calls_of(chat)[0]["id"]

    chat_id, call_id = ask(111)
    treasurer.decide(call_id, "decline", reason="Too much")
    agent.wait(chat_id, "idle")
    assert rate(site, chat_id, 1).status_code == 200
    assert "Too much" not in stored(site)
    agent.delete(f"/api/chats/{chat_id}")
    put(site.api("admin"), "prompts/tone", body="Be kind.")
    chat_id, call_id = ask(222)
    treasurer.decide(call_id, arguments={"amount": 333})
    agent.wait(chat_id, "idle")
    agent.post(f"/api/chats/{ask(444)[0]}/stop")

    def amounts(query=""):
        return re.findall(r"amount: (\d+)", admin.get(f"/review/calls?{query}").text)

    assert amounts() == ["222", "333", "111"]
    assert (
        amounts("assistant=desk&prompt=tone&version=1") == amounts("decision=declined") == ["111"]
    )
    older = re.search(r"before=([\d-]+)", admin.get("/review/calls?limit=1").text)[1]
    assert amounts(f"before={older}") == ["111"]
    page = admin.get("/review/calls").text
    assert "Too much" in page
    assert "Private words" not in page
    assert not verify(site.rt.store).faults


def test_a_value_that_becomes_a_secret_after_the_rating_is_masked_too(site, provider):
    chat_id, admin = talk(site, provider, "hunter2"), site.api("admin")
    feedback_id = rate(site, chat_id, 1).json["id"]
    provider.script(Reply(calls=[("unlock", {"door": "front", "pin": "hunter2"})]))
    site.api().send(chat_id, "Use it")
    site.api().wait(chat_id, "idle")
    for found in (*listed(site), admin.get(f"/api/feedback/{feedback_id}").json):
        assert [each["text"] for each in found["messages"]] == [MASK, f"Answer to {MASK}"]


@pytest.mark.parametrize("then", ["kept", "deleted", "answered again"])
def test_what_becomes_a_secret_after_the_rating_stays_masked(site, provider, then):
    chat_id, agent = talk(site, provider, "My pin is hunter2", "Thanks"), site.api()
    shared = rate(site, chat_id, 2, note="It has hunter2").json["id"]
    provider.script(Reply(calls=[("unlock", {"door": "front", "pin": "hunter2"})]), Reply("Open"))
    agent.send(chat_id, "Unlock")
    agent.wait(chat_id, "idle")
    if then == "deleted":
        assert agent.delete(f"/api/chats/{chat_id}/turns/3").status_code < 300
    elif then == "answered again":
        provider.script(Reply("No"))
        assert agent.post(f"/api/chats/{chat_id}/turns/3/again", json={}).status_code < 300
        agent.wait(chat_id, "idle")
    for path in (f"/review/ratings/{shared}", f"/cases/_new?feedback={shared}"):
        page = site.signed_in("admin").get(path).text
        assert ("My pin is" in page, "hunter2" in page) == (True, False), path
