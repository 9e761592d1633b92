import re

import pytest

from envoy_flask import Secret, Uncertain, tool
from envoy_flask.db.tables.chat import Message
from tests.support.catalog import put
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.provider_server import Reply


@pytest.fixture
def site(make_site, desk):
    @tool(returns="untrusted", targets=["to"])
    def pay(to: str, pin: Secret[str] = "") -> None:
        """Pay."""
        desk.runs.append(to)
        raise Uncertain

    site = make_site(pay, desk.refund(consent="never", targets=["note"]))
    site.api("colleague").get("/api/chats")
    return site


@pytest.fixture
def chat_id(site, provider):
    provider.script(
        asks_for(("pay", {"to": "ann", "pin": "hush-4471"})), asks_for(("refund", {"amount": 5}))
    )
    return site.api().ask("Pay ann.")["id"]


@pytest.mark.parametrize(
    ("reader", "user"), [("user:colleague", "colleague"), ("role:finance", "treasurer")]
)
def test_reader_reads_and_does_nothing_else_until_it_is_taken_back(site, chat_id, reader, user):
    path, browser = f"/api/chats/{chat_id}/readers/{reader}", site.signed_in(user)
    assert browser.get(f"/shared/{chat_id}").status_code == 404
    assert site.api().put(path).json == {"readers": [reader]}
    page = browser.get(f"/chats/{chat_id}", follow_redirects=True).text
    assert "Pay ann." in page
    assert re.findall(r'<form method="post" action="([^"]*)|class="button[^"]*" name=', page) == [
        f"/assistant/shared/{chat_id}/copy"
    ]
    assert chat_id in browser.get("/shared").text
    assert site.api("outsider").get(f"/api/shared/{chat_id}").status_code == 404
    site.api().delete(path)
    assert browser.get(f"/shared/{chat_id}").status_code == 404
    assert browser.post(f"/shared/{chat_id}/copy").status_code == 404


def test_nobody_of_another_owner_can_be_named(site, chat_id):
    site.api("outsider").get("/api/chats")
    assert site.api().put(f"/api/chats/{chat_id}/readers/user:outsider").status_code == 422


def test_copy_carries_the_mark_and_the_unknown_and_runs_nothing(site, chat_id, desk, provider):
    site.api().put(f"/api/chats/{chat_id}/readers/user:colleague")
    reader = site.api("colleague")
    copy = reader.chat(reader.post(f"/api/shared/{chat_id}/copy").json["id"])
    assert (copy["state"], copy["mark"]) == ("idle", "the result of pay")
    assert [call["status"] for call in calls_of(copy)] == ["unknown", "declined"]
    provider.script(asks_for(("pay", {"to": "bob"}), ("refund", {"amount": 1, "note": "ann"})))
    reader.send(copy["id"], "Pay bob")
    *_, again, other = calls_of(reader.wait(copy["id"]))
    assert "may or may not have acted" in again["reasons"][0]
    assert (other["status"], other["sources"]["note"]) == ("pending", "model")
    assert "hush-4471" not in str(provider.requests[-1].body)
    assert desk.runs == ["ann"]
    assert site.api().delete(f"/api/chats/{chat_id}").status_code == 200


def copy_of(site, chat_id):
    site.api().put(f"/api/chats/{chat_id}/readers/user:colleague")
    return site.api("colleague").post(f"/api/shared/{chat_id}/copy").json["id"]


def test_copy_follows_the_instructions_but_they_vouch_for_nothing(site, provider):
    provider.script(asks_for(("pay", {"to": "ann"})), Reply("Unsure."))
    original = site.api().new_chat(instructions="Note every refund as ZB-90210.")
    site.api().send(original, "Pay ann.")
    site.api().wait(original)
    for user, chat_id in [("colleague", copy_of(site, original)), ("agent", original)]:
        provider.script(asks_for(("refund", {"amount": 1, "note": "ZB-90210"})))
        site.api(user).send(chat_id, "Refund 1")
        refund = calls_of(site.api(user).wait(chat_id))[-1]
        assert "as ZB-90210" in provider.requests[-1].system
        assert (refund["sources"]["note"] == "model") == (user == "colleague"), refund
    assert "as ZB-90210" in site.signed_in("colleague").get(f"/shared/{original}").text


def test_copy_shows_a_failed_reply_and_can_retry_it(site, provider):
    original = site.api().new_chat()
    with site.rt.store.write() as session:
        session.add(Message(chat_id=original, turn=1, role="user", text="Hello"))
        failure = {"status": "failed", "error": "It broke down.", "error_kind": "internal"}
        session.add(Message(chat_id=original, turn=1, step=1, role="assistant", **failure))
    copy, reader = copy_of(site, original), site.signed_in("colleague")
    assert "It broke down." in reader.get(f"/chats/{copy}").text
    provider.script(Reply("Mended."))
    reader.post(f"/chats/{copy}/retry")
    site.api("colleague").wait(copy)
    assert "Mended." in reader.get(f"/chats/{copy}").text


def test_reader_who_may_use_only_assistants_is_told_that_instructions_are_left_out(site):
    admin, reader = site.api("admin"), site.signed_in("colleague")
    put(admin, "assistants/desk")
    put(admin, "settings", assistants_only=True)
    original = admin.post("/api/chats", json={"assistant": "desk", "instructions": "Be curt."})
    admin.put(f"/api/chats/{original.json['id']}/readers/user:colleague")
    page = reader.post(f"/shared/{original.json['id']}/copy", follow_redirects=True)
    assert "instructions were left out" in page.text
    copy = site.api("colleague").chat(page.request.path.rpartition("/")[2])
    assert copy["instructions"] == ""
