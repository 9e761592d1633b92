"""One tool or one person cannot take the threads that others need."""

from envoy_flask import tool
from tests.support.desk import asks_for
from tests.support.driving import time_out
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def statuses(api, chat_id):
    return sorted(call["status"] for call in calls_of(api.chat(chat_id)))


def test_hung_tool_keeps_to_its_share_and_the_rest_is_queued(make_site, provider, desk):
    site = make_site(desk.slow(), desk.lookup(), config={"ENVOY_THREADS_PER_TOOL": 2})
    provider.script(asks_for(*[("slow", {})] * 5), asks_for(("lookup", {"order": 1})))
    api = site.api()
    api.send(hung := api.new_chat())
    until(lambda: statuses(api, hung) == ["queued"] * 3 + ["running"] * 2)

    assert calls_of(site.api("colleague").ask())[0]["status"] == "ok"
    assert len(desk.ran("slow")) == 2
    desk.release.set()
    assert [call["status"] for call in calls_of(api.wait(hung))] == ["ok"] * 5


def test_one_person_gets_half_the_pool_whichever_tools_they_call(make_site, provider, desk):
    hanging = [desk.slow(name=f"slow{n}") for n in range(4)]
    site = make_site(*hanging, desk.lookup(), config={"ENVOY_CALL_THREADS": 4})
    provider.script(asks_for(*[(t.name, {}) for t in hanging]), asks_for(("lookup", {"order": 1})))
    api = site.api()
    api.send(flood := api.new_chat())
    until(lambda: statuses(api, flood) == ["queued"] * 2 + ["running"] * 2)
    assert calls_of(site.api("colleague").ask())[0]["status"] == "ok"


def test_call_that_timed_out_holds_its_thread_until_it_ends(make_site, provider, desk):
    site = make_site(desk.slow(access="read"), config={"ENVOY_THREADS_PER_TOOL": 1})
    provider.script(asks_for(("slow", {}), ("slow", {})))
    api = site.api()
    api.send(chat_id := api.new_chat())
    assert desk.entered.wait(30)
    time_out(site.rt)
    until(lambda: statuses(api, chat_id) == ["failed", "queued"])
    site.rt.runner.sweep.run()
    assert len(desk.runs) == 1
    desk.release.set()
    api.wait(chat_id)
    assert len(desk.runs) == 2


def test_each_person_has_a_limit_on_turns_under_way(make_site, provider):
    site = make_site(config={"ENVOY_MAX_TURNS_PER_USER": 1})
    provider.script(reply := Reply("Thinking.", pause_after=0))
    api = site.api()
    api.send(api.new_chat())
    assert reply.paused.wait(20)
    response = api.post(f"/api/chats/{api.new_chat()}/messages", json={"text": "More"})
    assert response.status_code == 429
    assert "ENVOY_MAX_TURNS_PER_USER" in response.json["error"]
    assert site.api("colleague").ask()["messages"][-1]["text"] == "OK."


def test_tools_rollback_and_open_write_do_not_touch_envoys_records(make_site, provider):
    @tool(access="read")
    def careless() -> str:
        """Leave a write open."""
        site.db.session.execute(site.db.text("DELETE FROM envoy_ledger"))
        return "left open"

    site = make_site(careless)
    provider.script(asks_for(("careless", {})))
    chat = site.api().ask()
    assert calls_of(chat)[0]["status"] == "ok"
    assert len(site.api("admin").get(f"/api/ledger?chat={chat['id']}").json["entries"]) == 3
