"""Sending, editing the last message, answering again, and deleting turns."""

import pytest

from envoy_flask.chats import sending
from envoy_flask.db.tables.idempotency import IdempotencyKey
from envoy_flask.providers.messages import Blob
from tests.support.desk import asks_for, refund_of
from tests.support.host import MODEL
from tests.support.provider_server import Reply
from tests.support.waiting import until


def test_a_message_that_is_rolled_back_after_its_claim_asks_no_model(site, provider, monkeypatch):
    def fail(*_):
        raise RuntimeError("No room on the disk.")

    api = site.api()
    chat_id = api.new_chat()
    monkeypatch.setattr(IdempotencyKey, "keep", fail)
    with pytest.raises(RuntimeError):
        sending.send(site.rt.chats, site.person("agent"), chat_id, "Lost", key="once")
    until(lambda: not site.rt.runner._active)
    assert (provider.requests, site.rt.drafts) == ([], {})
    api.send(chat_id, "Kept")
    assert [message["text"] for message in api.wait(chat_id)["messages"]] == ["Kept", "OK."]


def test_answering_again_names_the_writes_that_stay_done(make_site, desk, provider):
    site = make_site(desk.refund(consent="never"))
    provider.script(asks_for(refund_of(5)))
    chat_id, page = site.api().ask("Refnd")["id"], site.signed_in()
    path = f"/chats/{chat_id}/turns/1/again"
    assert "stays done" in page.post(path, follow_redirects=True).text
    assert len(provider.requests) == 2
    page.post(path, data={"confirmed": "yes", "text": "Refund"})
    chat = site.api().wait(chat_id)
    assert (chat["title"], [m["text"] for m in chat["messages"]]) == ("Refund", ["Refund", "OK."])
    assert (
        'stay done, so repeat none unasked: refund {"amount": "5"'
        in provider.requests[-1].last_user_text
    )
    assert len(desk.runs) == 1


def test_stale_tab_cannot_delete_or_edit_a_later_turn(site):
    api = site.api()
    chat_id = api.ask("Secret words")["id"]
    assert api.delete(f"/api/chats/{chat_id}/turns/1").json["title"] == ""
    api.send(chat_id, "Other")
    assert api.wait(chat_id)["title"] == "Other"
    assert api.delete(f"/api/chats/{chat_id}/turns/1").status_code == 404
    assert api.post(f"/api/chats/{chat_id}/turns/1/again").status_code == 409
    assert api.get("/api/chats?q=secret").json["chats"] == []


def test_search_finds_files_shows_no_markdown_and_opens_at_its_match(site, provider):
    provider.script(Reply("The **parcel** is `late`."))
    sending.send(
        site.rt.chats,
        site.person("agent"),
        chat_id := site.api().new_chat(),
        "Hi",
        [Blob("invoice.txt", "", b"x")],
    )
    reply = site.api().wait(chat_id)["messages"][-1]["id"]
    page = site.signed_in().get("/chats?q=parcel").text
    assert all(
        part in page for part in ("<mark>parcel</mark> is late.", f"#message-{reply}", MODEL)
    )
    assert "<mark>invoice</mark>.txt" in site.signed_in().get("/chats?q=invoice").text
