import pytest

from tests.support.desk import asks_for, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def stop(api, chat_id):
    response = api.post(f"/api/chats/{chat_id}/stop")
    assert response.status_code == 200
    return response.json


@pytest.mark.parametrize("through", ["the same worker", "another worker"])
def test_stop_ends_the_stream_and_keeps_its_text(make_site, provider, through):
    provider.script(reply := Reply(["So ", "far", " and no further"], pause_after=2))
    api = make_site().api()
    api.send(chat_id := api.new_chat())
    until(lambda: api.chat(chat_id)["messages"][-1]["text"] == "So far")

    chat = stop(api if through == "the same worker" else make_site().api(), chat_id)
    step = chat["messages"][-1]
    assert (chat["state"], step["status"], step["text"]) == ("idle", "stopped", "So far")
    assert step["usage_estimated"]
    assert step["usage"]["input"] > 0
    assert reply.disconnected.wait(10)

    api.send(chat_id)
    assert api.wait(chat_id)["messages"][-1]["text"] == "OK."


def test_stop_interrupts_the_wait_before_a_retry(site, provider):
    provider.script(Reply(status=429, retry_after=50))
    api = site.api()
    api.send(chat_id := api.new_chat())
    until(lambda: "Retrying" in site.signed_in().get(f"/chats/{chat_id}").text)
    assert (stop(api, chat_id)["state"], len(provider.requests)) == ("idle", 1)


def test_stop_declines_waiting_calls_and_lets_a_running_one_finish(make_site, provider, desk):
    provider.script(asks_for(("slow", {}), refund_of(90)))
    api = make_site(desk.slow(), desk.refund()).api()
    api.send(chat_id := api.new_chat())
    assert desk.entered.wait(20)

    chat = stop(api, chat_id)
    assert [call["status"] for call in calls_of(chat)] == ["running", "declined"]
    assert api.decide(calls_of(chat)[1]["id"]).status_code == 409
    until(lambda: desk.context.cancelled)
    desk.release.set()
    slow, _ = calls_of(api.wait(chat_id, "idle"))
    assert (slow["status"], slow["result"]) == ("ok", {"cancelled": True})
    assert (len(provider.requests), desk.ran("refund")) == (1, [])

    # The strict server refuses a history in which a call has no result.
    api.send(chat_id)
    assert api.wait(chat_id)["messages"][-1]["text"] == "OK."


def test_stop_on_an_idle_chat_does_not_reach_the_next_turn(site):
    api = site.api()
    chat_id = api.new_chat()
    assert stop(api, chat_id)["state"] == "idle"
    api.send(chat_id)
    assert api.wait(chat_id)["messages"][-1]["text"] == "OK."
