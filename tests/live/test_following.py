"""A turn as typed events: in the host's own code, and as server-sent events."""

import json

import pytest

from envoy_flask import Refusal
from tests.support.desk import Desk, finance_above_500, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def site(make_site, desk):
    return make_site(desk.refund(consent=finance_above_500))


def kinds(events):
    """Their types, with a run of one type counted once."""
    types = [event.type for event in events]
    return [kind for kind, before in zip(types, [None, *types], strict=False) if kind != before]


def test_host_runs_a_turn_through_the_same_gates(site, provider, desk):
    provider.script(
        Reply(["One ", "moment."], reasoning="Hm.", calls=[refund_of(900)]), Reply("Paid.")
    )
    chat = site.envoy.start_chat(site.users["agent"], toolset="test")
    chat.send("Refund it.")
    events = list(chat.events(timeout=30))
    assert kinds(events) == ["step_start", "reasoning", "text", "step_finish", "call", "finish"]
    assert "".join(event.text for event in events if event.type == "text") == "One moment."
    call = events[-2].call
    assert (events[-1].state, call.approvers) == ("waiting", ("finance",))
    assert site.envoy.approvals("treasurer") == [call]

    for user, status in (("agent", 403), ("outsider", 404), ("nobody", 403)):
        with pytest.raises(Refusal) as refused:
            site.envoy.decide(user, call.id, "approve")
        assert refused.value.status == status
    with pytest.raises(Refusal):
        site.envoy.chat("treasurer", chat.id)
    site.envoy.decide(
        "treasurer", call.id, "approve", arguments={"amount": 600}, revision=call.revision
    )

    events = [event for event in chat.events(timeout=30) if event.type != "call"]
    assert kinds(events) == ["result", "step_start", "text", "step_finish", "finish"]
    assert (events[0].result, desk.ran("refund"), chat.state) == (
        {"refunded": "600"},
        [600],
        "idle",
    )


def test_text_arrives_before_the_reply_ends_also_in_another_worker(make_site, provider):
    provider.script(reply := Reply(["Early ", "late."], pause_after=1))
    chat = make_site().envoy.start_chat("agent")
    chat.send("Hello")
    texts = []
    for event in make_site().envoy.chat("agent", chat.id).events(timeout=30):
        if event.type == "text":
            texts.append(event.text)
            reply.resume()
    assert texts == ["Early ", "late."]


def test_failure_is_an_event_and_a_silent_turn_times_out(site, provider):
    provider.script(Reply(status=400, error="No."), Reply("Never", pause_after=0))
    chat = site.envoy.start_chat("agent")
    chat.send("Hello")
    *_, error, finish = chat.events(timeout=30)
    assert (error.kind, error.error, finish.state) == ("invalid_request", "No.", "idle")
    chat.retry()
    with pytest.raises(TimeoutError):
        list(chat.events(timeout=0))


def test_server_sent_events_go_on_after_a_decision(site, provider):
    provider.script(Reply("Asking.", calls=[refund_of(90)]), Reply("Paid."))
    api = site.api()
    api.send(chat_id := api.new_chat())

    def follow(query=""):
        with api.get(f"/api/chats/{chat_id}/events{query}") as response:
            assert response.mimetype == "text/event-stream"
            lines = response.text.splitlines()
        return [json.loads(line[6:]) for line in lines if line.startswith("data: ")]

    finish = follow()[-1]
    assert finish["state"] == "waiting"
    api.decide(calls_of(api.chat(chat_id))[0]["id"])
    rest = follow(f"?after={finish['revision']}")
    assert [event["text"] for event in rest if event["type"] == "text"] == ["Paid."]
    assert [event["result"] for event in rest if event["type"] == "result"] == [{"refunded": "90"}]
    assert site.rt.hub.socket_count == 0
    assert site.api("admin").get(f"/api/chats/{chat_id}/events").status_code == 404
