"""Crashes, restarts and redelivery in the embedded way to run. `scaled` has the workers."""

import threading

import pytest
from sqlalchemy import select

from envoy_flask.calls.running import run_call
from envoy_flask.chats.step import run_step
from envoy_flask.db.tables.call import Call
from envoy_flask.jobs.job import Job
from tests.support.desk import asks_for, ledger_of
from tests.support.driving import Death, expire_lease, let_leases_run_out, unstarted
from tests.support.host import calls_of
from tests.support.processes import APP, LIGHT_MODEL
from tests.support.provider_server import Reply
from tests.support.waiting import until


@pytest.fixture
def gunicorn(make_server, database_url, till):
    return make_server(
        f"{APP}:app", env=LIGHT_MODEL, database_url=database_url, prefix="/assistant"
    )


def statuses(chat):
    return [call["status"] for call in calls_of(chat)]


def test_after_kill_9_every_call_reaches_its_outcome_and_every_chat_comes_back(
    gunicorn, make_site, provider, till
):
    doomed = gunicorn.api("agent")
    cut_short = Reply(["Cut", " short"], pause_after=1)
    provider.script(asks_for(("pay", {}), ("look", {}), ("refund", {})), cut_short)
    doomed.send(calling := doomed.new_chat())
    until(lambda: len(till.runs) == 2)
    doomed.send(talking := doomed.new_chat())
    assert cut_short.paused.wait(30)
    gunicorn.kill()

    till.release()
    site = make_site(*till.tools(), config=LIGHT_MODEL)
    let_leases_run_out(site.rt)
    api = site.api()
    assert api.wait(talking)["messages"][-1]["text"] == "OK."
    chat = api.wait(calling)
    assert statuses(chat) == ["unknown", "ok", "pending"]
    assert sorted(till.runs) == ["look", "look", "pay"]
    page = site.signed_in().get(f"/chats/{calling}").text
    assert "may or may not have acted" in page
    assert f"<code>{calls_of(chat)[0]['id']}</code>" in page

    api.decide(calls_of(chat)[2]["id"])
    assert statuses(api.wait(calling, "idle")) == ["unknown", "ok", "ok"]
    provider.script(asks_for(("pay", {})))
    api.send(calling)
    assert statuses(api.wait(calling))[-1] == "pending"


def test_sigterm_lets_a_call_finish_and_hands_a_step_over(gunicorn, make_site, provider, till):
    leaving = gunicorn.api("agent")
    provider.script(asks_for(("pay", {})), cut_short := Reply(["Cut", " short"], pause_after=1))
    leaving.send(paying := leaving.new_chat())
    until(lambda: till.runs)
    leaving.send(talking := leaving.new_chat())
    assert cut_short.paused.wait(30)

    gunicorn.process.terminate()
    assert cut_short.disconnected.wait(30)
    api = make_site(*till.tools(), config=LIGHT_MODEL).api()
    assert api.wait(talking)["messages"][-1]["text"] == "OK."
    assert gunicorn.process.poll() is None
    till.release()
    assert gunicorn.process.wait(30) == 0
    assert statuses(api.wait(paying)) == ["ok"]
    assert till.runs == ["pay"]


def test_call_approved_by_a_process_that_then_died_runs_once_however_often_it_is_delivered(
    make_site, provider, till, waiting
):
    till.release()
    first = make_site(*till.tools())
    chat_id, call = waiting(first, ("refund", {}))
    first.close()
    dying = unstarted(make_site(*till.tools()))
    assert dying.api().decide(call["id"]).json["status"] == "queued"
    assert not till.runs

    site = make_site(*till.tools())
    chat = site.api().wait(chat_id, "idle")
    ledger = ledger_of(site, chat_id)
    run_call(site.rt.calls, Job("call", call["id"], chat_id))
    for message in chat["messages"]:
        run_step(site.rt.chats, Job("step", str(message["id"]), chat_id))
    assert (site.api().chat(chat_id), ledger_of(site, chat_id)) == (chat, ledger)
    assert (statuses(chat), till.runs, len(provider.requests)) == (["ok"], ["refund"], 2)


def test_dead_step_is_asked_twice_more_at_most_and_can_then_be_retried(make_site, monkeypatch):
    site = unstarted(make_site())
    api = site.api()
    api.send(chat_id := api.new_chat())
    job = Job("step", str(api.chat(chat_id)["messages"][-1]["id"]), chat_id)

    def die(*_):
        raise Death

    with monkeypatch.context() as patch:
        patch.setattr("envoy_flask.chats.step.build_context", die)
        for _ in range(3):
            with pytest.raises(Death):
                run_step(site.rt.chats, job)
            expire_lease(site.rt, job)
    chat = api.chat(chat_id)
    assert (chat["state"], chat["messages"][-1]["error_type"]) == ("idle", "crashed")

    assert api.post(f"/api/chats/{chat_id}/retry").status_code == 202
    run_step(site.rt.chats, job)
    assert api.chat(chat_id)["messages"][-1]["text"] == "OK."


def test_living_call_keeps_renewing_its_lease_even_while_its_process_drains(
    make_site, provider, till
):
    site = make_site(*till.tools(), config={"ENVOY_LEASE_SECONDS": 6, "ENVOY_DRAIN_SECONDS": 60})
    provider.script(asks_for(("pay", {})))
    site.api().send(site.api().new_chat())
    until(lambda: till.runs)
    threading.Thread(target=site.rt.drain).start()
    until(lambda: site.rt.runner.draining)

    def lease():
        with site.rt.store.read() as session:
            return session.scalar(select(Call.lease_until))

    first = lease()
    until(lambda: lease() > first)
