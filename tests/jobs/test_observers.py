"""The `envoy_event` hook observes, and cannot break or hold up a turn."""

import threading
from types import SimpleNamespace

from envoy_flask import hookimpl
from tests.support.desk import finance_above_500, refund_of
from tests.support.host import PREFIX, calls_of
from tests.support.waiting import until


def observe(site, name, fn):
    site.rt.registry.add(name, SimpleNamespace(envoy_event=hookimpl(fn)))


def test_events_tell_the_story_in_order_with_a_link(make_site, desk, waiting):
    site, heard = make_site(desk.refund(consent=finance_above_500)), []
    observe(site, "broken", lambda event: 1 / 0)
    observe(site, "listener", lambda event: heard.append(event))
    chat_id, call = waiting(site, refund_of(900))
    site.api("treasurer").decide(call["id"])
    site.api().wait(chat_id, "idle")
    site.api().delete(f"/api/chats/{chat_id}")

    until(lambda: heard and heard[-1].type == "chat.deleted")
    assert [event.type for event in heard] == [
        "turn.started",
        "call.requested",
        "call.approved",
        "call.started",
        "call.settled",
        "turn.finished",
        "chat.deleted",
    ]
    assert (heard[1].url, heard[2].actor) == (f"{PREFIX}/approvals/{call['id']}", "treasurer")


def test_observer_that_hangs_holds_up_nothing(make_site, desk, waiting):
    site, released = make_site(desk.refund()), threading.Event()
    observe(site, "hanging", lambda event: released.wait(60))
    chat_id, call = waiting(site, refund_of(90))
    site.api().decide(call["id"])
    assert calls_of(site.api().wait(chat_id, "idle"))[0]["status"] == "ok"
    released.set()
