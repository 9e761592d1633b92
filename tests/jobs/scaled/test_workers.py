"""Real workers and a real Redis, with PostgreSQL."""

import json
import signal
from contextlib import closing

import pytest
from celery import Celery
from redis import Redis

from tests.support.desk import asks_for, ledger_of
from tests.support.driving import let_leases_run_out
from tests.support.host import calls_of
from tests.support.processes import APP
from tests.support.provider_server import Reply
from tests.support.scaled_fixtures import workers_in
from tests.support.waiting import until


def frame_with(socket, words):
    while words not in (frame := socket.recv(30)):
        pass
    return json.loads(frame)


def health(site):
    return site.api().get("/healthz").json["status"]


def pushes(redis):
    """How many messages Celery has queued, and how many it has taken."""
    with closing(Redis.from_url(redis.url)) as client:
        queued = client.info("commandstats").get("cmdstat_lpush", {}).get("calls", 0)
        left = sum(client.llen(key) for key in client.scan_iter(_type="list"))
        return queued, queued - left


def test_reply_started_through_one_web_process_streams_stops_and_is_approved_through_another(
    scaled, make_server, provider, till, redis, database_url
):
    options = {"env": scaled.config, "database_url": database_url, "prefix": "/assistant"}
    one, other = (make_server(f"{APP}:app", **options) for _ in range(2))
    worker = scaled.worker(one.store)
    first, second = one.api("agent"), other.api("agent")
    till.release()
    provider.script(Reply(["Half ", "a reply", " unsaid"], pause_after=2), asks_for(("refund", {})))

    chat_id = first.new_chat()
    with second.socket(f"/chats/{chat_id}/live") as socket:
        first.send(chat_id)
        frame_with(socket, "a reply")
        stopped = second.post(f"/api/chats/{chat_id}/stop").json["messages"][-1]
        assert (stopped["status"], stopped["text"]) == ("stopped", "Half a reply")

        first.send(chat_id)
        frame_with(socket, r"data-status=\"pending\"")
        [call] = calls_of(second.wait(chat_id))
        assert second.decide(call["id"]).status_code == 200
        frame_with(socket, r"data-status=\"ok\"")

    assert calls_of(first.wait(chat_id))[0]["result"] == {"pid": worker.process.pid}
    assert till.runs == ["refund"]
    until(lambda: pushes(redis) == (3, 3), lambda: f"3 jobs to be taken: {pushes(redis)}")


def test_nothing_is_lost_without_a_worker_or_without_redis(scaled, provider, till, redis):
    site = scaled.web()
    api = site.api()
    till.release()
    provider.respond = lambda request: Reply("Paid.") if request.results else asks_for(("pay", {}))
    api.send(chat_id := api.new_chat())
    until(lambda: health(site) == "delayed" and pushes(redis) == (1, 0))
    assert 'data-banner="delayed">' in site.signed_in().get(f"/chats/{chat_id}").text
    assert not provider.requests

    with closing(Redis.from_url(redis.url)) as client:
        client.flushall()
    worker = scaled.worker(site.rt.store)
    assert api.wait(chat_id)["messages"][-1]["text"] == "Paid."
    until(lambda: health(site) == "ok")

    redis.stop(signal.SIGKILL)
    until(lambda: health(site) == "delayed")
    assert api.ask()["messages"][-1]["text"] == "Paid."

    redis.start()
    until(lambda: health(site) == "ok")
    assert api.ask()["messages"][-1]["text"] == "Paid."
    until(lambda: pushes(redis)[0] == pushes(redis)[1] > 0, lambda: f"Celery:\n{worker.log}")
    assert till.runs == ["pay"] * 3


def test_worker_that_wakes_past_its_lease_cannot_overwrite_or_continue(scaled, provider, till):
    site = scaled.web()
    api = site.api()
    worker = scaled.worker(site.rt.store)
    stale = Reply(["Stale", " words"], calls=[("pay", {})], pause_after=1)
    provider.script(asks_for(("pay", {})), stale)
    api.send(paying := api.new_chat())
    until(lambda: till.runs)
    api.send(talking := api.new_chat())
    until(lambda: api.chat(talking)["messages"][-1]["text"] == "Stale")

    worker.process.send_signal(signal.SIGSTOP)
    let_leases_run_out(site.rt)
    scaled.sweeper()
    before = [api.wait(chat_id, "idle") for chat_id in (paying, talking)]
    assert calls_of(before[0])[0]["status"] == "unknown"
    assert before[1]["messages"][-1]["text"] == "OK."

    stale.resume()
    till.release()
    worker.process.send_signal(signal.SIGCONT)
    until(lambda: calls_of(api.chat(paying))[0]["late"])
    worker.process.terminate()
    assert worker.process.wait(30) == 0
    calls_of(before[0])[0]["late"] = {"status": "ok", "result": {"pid": worker.process.pid}}
    assert [api.chat(chat_id) for chat_id in (paying, talking)] == before
    assert till.runs == ["pay"]
    assert len(provider.requests) == 4


@pytest.mark.parametrize("pool", ["envoy", "prefork"])
def test_sigterm_lets_a_call_finish_and_hands_a_step_over(scaled, provider, till, redis, pool):
    if pool == "envoy":
        site = scaled.web()
        worker = scaled.worker(site.rt.store, cold=True)
    else:
        celery = Celery("host", broker=redis.url, set_as_current=False)
        settings = dict(celery.conf)
        site = scaled.web(celery=celery)
        command = ("celery", "-A", f"{APP}:celery", "worker", "-c", "1", "--without-mingle")
        worker = scaled.worker(site.rt.store, command, {"HOST_BROKER_URL": redis.url}, cold=True)
    api = site.api()
    provider.script(asks_for(("pay", {})), cut_short := Reply(["Cut", " short"], pause_after=1))
    api.send(paying := api.new_chat())
    until(lambda: till.runs)
    api.send(talking := api.new_chat())
    assert cut_short.paused.wait(30)
    until(lambda: pushes(redis) == (2, 2))

    worker.process.terminate()
    until(lambda: api.chat(talking)["messages"][-1]["status"] == "queued")
    until(lambda: not workers_in(site.rt.store))
    api.send(late := api.new_chat())
    till.release()
    assert worker.process.wait(30) == 0, worker.log
    assert len(provider.requests) == 2
    assert [entry["status"] for entry in ledger_of(site, paying)] == ["queued", "running", "ok"]

    scaled.sweeper()
    for chat_id in (paying, talking, late):
        assert api.wait(chat_id)["messages"][-1]["text"] == "OK."
    assert till.runs == ["pay"]
    if pool == "prefork":
        assert dict(celery.conf) == settings
