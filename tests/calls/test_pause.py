"""Once a pause has answered, no write and no send starts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest
from sqlalchemy import func, select, text, update
from websockets.sync.client import connect

from envoy_flask import Credential, tool
from envoy_flask.audit import forgetting
from envoy_flask.calls import backlogs, pausing
from envoy_flask.cli import commands
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.pause import Pause
from tests.support.desk import asks_for
from tests.support.host import User, calls_of
from tests.support.provider_server import Reply
from tests.support.public import chat_path, open_assistant, start
from tests.support.retail import Retail, cancel, save_rule, statuses
from tests.support.shop import at_rest, outcome
from tests.support.waiting import until

IDENTIFY = ("identify", {"customer": "c1"})


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    return make_site(*retail.tools())


def pause(site):
    answer = site.api("admin").put("/api/pause", json={"reason": "Bad <b>prices"})
    assert answer.json["paused"], answer.text


def decide(api, call, **body):
    return api.post(f"/api/calls/{call['id']}/decision", json=body)


def test_another_process_denies_writes_and_sends_but_reads(site, make_site, retail):
    api = make_site(*retail.tools()).api()
    assert statuses(api, cancel(1)) == ["ok"]
    assert api.put("/api/pause", json={}).status_code == 403
    pause(site)
    assert "Bad <b>prices" in str(outcome(api, cancel(2)))
    assert statuses(api, cancel(3), IDENTIFY) == ["denied", "ok"]
    save_rule(site, "sends", tools=["identify"], sends=True)
    assert statuses(api, IDENTIFY) == ["denied"]
    assert not site.api("admin").delete("/api/pause").json["paused"]
    assert statuses(api, cancel(4)) == ["ok"]
    assert retail.cancelled == [1, 4]


def test_a_waiting_call_outlasts_the_pause_and_its_expiry(site, retail):
    save_rule(site, "ask", consent="always")
    api = site.api()
    kept, declined = outcome(api, cancel(1)), outcome(api, cancel(2))
    pause(site)
    began, hour = utc_now() - timedelta(hours=2), timedelta(hours=1)
    with site.rt.store.write() as session:
        session.execute(update(Pause).values(at=began))
        session.execute(update(Call).values(since=began, deadline=began + hour))
    assert decide(api, kept, decision="approve").status_code == 409
    assert decide(api, kept, decision="approve", arguments={"order": 5}).status_code == 409
    assert decide(api, declined, decision="decline").status_code == 200
    site.api("admin").delete("/api/pause")
    assert decide(api, kept, decision="approve").status_code == 200
    assert (at_rest(api, kept)["status"], retail.cancelled) == ("ok", [1])


def test_an_admin_cannot_end_the_operators_pause(site):
    run, admin = site.app.test_cli_runner().invoke, site.api("admin")
    assert run(args=["envoy", "pause", "--reason", "Incident"]).exit_code == 0
    assert admin.delete("/api/pause").status_code == 403
    pause(site)
    assert admin.delete("/api/pause").json["all_owners"]
    assert statuses(site.api(), cancel(1)) == ["denied"]
    assert "has ended" in run(args=["envoy", "resume"]).output
    assert statuses(site.api(), cancel(1)) == ["ok"]


def test_forgetting_takes_the_name_and_keeps_the_pause(site):
    pause(site)
    (owner,) = pausing.paused_owners(site.rt.store)
    forgetting.forget(site.rt.chats, site.rt.store.config(owner).pause.actor_id)
    assert site.rt.store.config(owner).pause.actor_name == forgetting.FORGOTTEN


def test_pages_say_who_paused_and_why(site):
    save_rule(site, "ask", consent="always")
    call, admin, user = outcome(site.api(), cancel(1)), site.signed_in("admin"), site.signed_in()
    assert "Pause writes and sends" in admin.get("/pause").text
    assert admin.post("/pause", data={"reason": "x" * 501}).status_code == 422
    assert admin.post("/pause", data={"reason": "Bad <b>prices"}).status_code == 303
    for path in ("/", f"/chats/{user.new_chat()}", f"/approvals/{call['id']}"):
        assert "Bad &lt;b&gt;prices" in user.get(path).text
    assert "Cannot approve in a pause" in user.get(f"/approvals/{call['id']}").text
    assert admin.post("/pause/end").status_code == 303
    assert "pause-notice" not in user.get("/").text
    history = admin.get("/changes?kind=pause").text
    assert "began the pause" in history
    assert "ended the pause" in history


def test_no_claim_that_races_a_pause_starts_after_it(site, make_site, retail):
    other = make_site(*retail.tools())
    starts = select(func.count()).where(LedgerEntry.event == "started")
    apis = [other.api() for _ in range(4)]

    def call_until_denied(api):
        while statuses(api, cancel(1)) == ["ok"]:
            is_busy.set()

    is_busy = threading.Event()
    with ThreadPoolExecutor(len(apis)) as pool:
        callers = [pool.submit(call_until_denied, api) for api in apis]
        is_busy.wait(30)
        pause(site)
        with site.rt.store.read() as session:
            started = session.scalar(starts)
        for caller in callers:
            caller.result()
    assert len(retail.cancelled) == started > 0


def test_a_write_whose_account_is_connected_in_a_pause_waits_for_its_end(make_site, waiting):
    @tool(credential=Credential("desk"), consent="never")
    def close_ticket() -> str:
        """Close it."""
        return "Closed."

    site = make_site(close_ticket)
    _, call = waiting(site, ("close_ticket", {}))
    pause(site)
    assert site.signed_in().post("/connections/desk", data={"value": "tok-1"}).status_code == 303
    assert at_rest(site.api(), call)["status"] == "pending"
    site.api("admin").delete("/api/pause")
    assert at_rest(site.api(), call)["status"] == "ok"


@pytest.mark.parametrize(("sends", "code"), [(False, 200), (True, 409)])
def test_only_a_harmless_question_is_answered_in_a_pause(site, provider, sends, code):
    if sends:
        save_rule(site, "sends", tools=["ask_user"], sends=True)
    asks = {"question": "How much?", "fields": [{"name": "amount", "kind": "number"}]}
    provider.script(asks_for(("ask_user", asks)))
    (call,) = calls_of(site.api().ask(toolset="questions"))
    pause(site)
    path, body = f"/api/calls/{call['id']}/answer", {"values": {"amount": 1}}
    assert site.api().post(path, json=body).status_code == code
    assert at_rest(site.api(), call)["status"] == ("pending" if sends else "ok")


def test_rules_imported_in_a_pause_reach_a_waiting_call_but_start_none(site, retail):
    def import_rule(approvers):
        file = f'[rules.large]\ntools = ["cancel"]\napprover = {approvers}'
        arguments = ["import", "-", "--owner", "north"]
        result = site.app.test_cli_runner().invoke(commands, arguments, input=file)
        assert result.exit_code == 0, result.output

    site.users["lead"] = User("lead", "north", {"lead"})
    save_rule(site, "large", approver=["lead", "legal"])
    call = outcome(site.api(), cancel(300))
    site.api("lead").decide(call["id"])
    pause(site)
    import_rule(["lead", "finance"])
    assert at_rest(site.api(), call)["approvers"] == ["finance"]
    import_rule(["lead"])
    assert at_rest(site.api(), call)["status"] == "pending"
    site.api("admin").delete("/api/pause")
    assert (at_rest(site.api(), call)["status"], retail.cancelled) == ("ok", [300])


def test_a_visitor_is_not_told_why(make_site, retail, provider):
    site = make_site(*retail.tools(public=True, consent="never"))
    pause(site)
    provider.script(asks_for(cancel(7)), Reply("Sorry."))
    visitor = site.signed_in(None)
    page = visitor.get(chat_path(visitor, start(visitor, open_assistant(site)))).text
    for shown in page, str(provider.requests):
        assert "Writes and sends are paused." in shown
        assert "prices" not in shown


def test_inbox_offers_only_to_decline_several_in_a_pause(site):
    save_rule(site, "ask", consent="always")
    for order in (1, 2):
        outcome(site.api(), cancel(order))
    user = site.signed_in()
    assert "Approve selected" in user.get("/approvals").text
    pause(site)
    inbox = user.get("/approvals").text
    assert "Approve selected" not in inbox
    assert "Decline selected" in inbox


@pytest.fixture
def backlog(site, monkeypatch):
    """Holds back what requests leave to the background, until it is set."""
    may_go_on, offer = threading.Event(), site.rt.runner.offer

    def offer_held(job, run=None):
        if job.kind != "backlog":
            return offer(job, run)
        return offer(job, lambda job: may_go_on.wait(60) and run(job))

    monkeypatch.setattr(site.rt.runner, "offer", offer_held)
    monkeypatch.setattr(backlogs, "AT_ONCE", 1)
    monkeypatch.setattr(pausing, "_CHATS_AT_ONCE", 2)
    yield may_go_on
    may_go_on.set()


def test_a_pause_answers_first_and_then_open_pages_lose_their_buttons(
    site, waiting, serve, backlog, monkeypatch
):
    def revisions():
        with site.rt.store.read() as session:
            return session.scalars(select(Chat.revision).order_by(Chat.id)).all()

    def wait_for(page, text):
        until(lambda: text in page.recv(timeout=30))

    save_rule(site, "ask", consent="always")
    for order in range(3):
        waiting(site, cancel(order))
    with site.rt.store.read() as session:
        chat_ids = session.scalars(select(Chat.id)).all()
    # As a web process does where there are workers.
    monkeypatch.setattr(type(site.rt.runner), "takes_jobs", False)
    address, headers = serve(site).replace("http", "ws", 1), site.api().headers
    with ExitStack() as sockets:
        pages = [
            sockets.enter_context(
                connect(f"{address}/chats/{each}/live", additional_headers=headers, proxy=None)
            )
            for each in chat_ids
        ]
        for page in pages:
            wait_for(page, "Approve")
        before = revisions()
        pause(site)
        assert revisions() == before
        backlog.set()
        for page in pages:
            wait_for(page, "Cannot approve in a pause")
        site.api("admin").delete("/api/pause")
        for page in pages:
            wait_for(page, "Approve")


def test_the_command_redraws_its_cards_itself(site, waiting, monkeypatch):
    save_rule(site, "ask", consent="always")
    waiting(site, cancel(1))
    monkeypatch.setattr(site.rt.runner, "offer", lambda *_: False)
    stamps = select(Chat.revision, Call.revision).join(Call, Call.chat_id == Chat.id)
    with site.rt.store.read() as session:
        before, _ = session.execute(stamps).one()
    assert site.app.test_cli_runner().invoke(args=["envoy", "pause"]).exit_code == 0
    with site.rt.store.read() as session:
        assert tuple(session.execute(stamps).one()) == (before + 1, before + 1)


def test_resuming_answers_before_a_backlog_goes_on(site, retail, backlog, monkeypatch):
    site.users["lead"] = User("lead", "north", {"lead"})
    save_rule(site, "large", approver=["lead", "legal"])
    calls = [outcome(site.api(), cancel(order)) for order in (301, 302)]
    for call in calls:
        site.api("lead").decide(call["id"])
    pause(site)
    with monkeypatch.context() as patch:
        patch.setattr(backlogs, "AT_ONCE", 2)
        save_rule(site, "large", approver=["lead"])
    site.api("admin").delete("/api/pause")
    assert [at_rest(site.api(), call)["status"] for call in calls] == ["ok", "pending"]
    backlog.set()
    until(lambda: retail.cancelled == [301, 302])


@pytest.mark.postgresql_only
def test_redrawing_locks_calls_in_the_order_that_resuming_does(site, waiting):
    save_rule(site, "ask", consent="always")
    for order in range(6):
        waiting(site, cancel(order))
    in_order = select(Call.id).order_by(Call.id)
    waits_for_us = text(
        "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    )
    with ThreadPoolExecutor() as threads, site.rt.store.write() as resuming:
        resuming.execute(in_order.limit(1).with_for_update())
        redrawn = threads.submit(pausing._redraw, site.rt.store, None)
        until(lambda: resuming.scalar(waits_for_us))
        assert len(resuming.scalars(in_order.with_for_update(skip_locked=True)).all()) == 6
    redrawn.result()
