from datetime import timedelta

from sqlalchemy import delete, update

from envoy_flask.audit import retention
from envoy_flask.chats import commands
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.periodic import PeriodicTask
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.db.tables.usage import DailyUsage
from envoy_flask.jobs import periodic
from tests.support.accounting import add, ask_to_pay, entry, pay_back, rows_of, spend
from tests.support.desk import asks_for, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def ago(days):
    return utc_now() - timedelta(days=days)


def apply(site):
    until(lambda: not retention.apply(site.rt.chats))


def test_nothing_is_deleted_by_default(site):
    spend(site.rt.store, 1, 1, active_at=ago(4000))
    add(site.rt.store, entry(days_ago=4000), Preferences(owner="north", assistants_only=True))
    apply(site)
    assert rows_of(site.rt.store, Chat)
    assert rows_of(site.rt.store, LedgerEntry)


def test_old_chats_go_while_their_ledger_and_usage_stay(make_site, provider):
    site = make_site(pay_back)
    store = site.rt.store
    _, call_id = ask_to_pay(site, provider)
    with store.write() as session:
        session.execute(update(Chat).values(active_at=ago(31)))
    spend(store, 1, 1, id="recent", active_at=ago(29))
    spend(store, 1, 1, id="southern", owner="south", active_at=ago(31))
    add(store, Preferences(owner="north", chat_retention_days=30))
    apply(site)
    assert {chat.id for chat in rows_of(store, Chat)} == {"recent", "southern"}
    assert not rows_of(store, Message)
    entries = site.api("admin").get(f"/api/ledger?call={call_id}").json["entries"]
    assert [each["status"] for each in entries] == ["pending", "declined"]
    assert len(rows_of(store, DailyUsage)) == 3


def test_ledger_loses_only_whole_calls_that_ended_long_ago(site, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    asked = {"days_ago": 40, "status": "pending", "final": False}
    add(site.rt.store, Preferences(owner="north", ledger_retention_days=30))
    add(
        site.rt.store,
        *(entry(call_id=call, **asked) for call in ("old", "waiting", "answered late")),
        *(entry(call_id=call, days_ago=35) for call in ("old", "a", "b", "c", "resolved late")),
        entry(call_id="answered late", days_ago=5),
        entry(call_id="resolved late", days_ago=5, final=False),
        entry(call_id="southern", days_ago=40, owner="south"),
    )
    apply(site)
    left = sorted(row.call_id for row in rows_of(site.rt.store, LedgerEntry))
    assert left == ["answered late"] * 2 + ["resolved late"] * 2 + ["southern", "waiting"]


def test_chat_that_responds_again_before_its_erasure_is_not_stopped(site, provider):
    provider.script(reply := Reply(["a", "b"], pause_after=1))
    api = site.api()
    api.send(chat_id := api.new_chat())
    assert reply.paused.wait(30)
    with site.rt.store.write() as session:
        session.execute(update(Chat).values(active_at=ago(31)))
    assert not commands.erase(site.rt.chats, chat_id, idle_since=ago(30))
    assert api.chat(chat_id)["state"] == "responding"


def test_approving_a_call_counts_as_using_its_chat(make_site, provider, desk):
    site = make_site(desk.refund(), desk.slow(access="read"))
    api = site.api()
    provider.script(asks_for(refund_of(5)), asks_for(("slow", {})))
    chat = api.ask()
    with site.rt.store.write() as session:
        session.execute(update(Chat).values(active_at=ago(29)))
    api.decide(calls_of(chat)[0]["id"])
    assert desk.entered.wait(20)
    assert rows_of(site.rt.store, Chat)[0].active_at > ago(1)
    desk.release.set()
    api.post(f"/api/chats/{chat['id']}/stop")


def test_retention_runs_by_itself(site):
    add(site.rt.store, entry(days_ago=2), Preferences(owner="north", ledger_retention_days=1))
    with site.rt.store.write() as session:
        session.execute(delete(PeriodicTask))
    site.rt.start()
    until(lambda: not rows_of(site.rt.store, LedgerEntry), "the old entry to go")


def test_chore_is_done_by_one_process_and_again_at_once_only_with_a_backlog(site, make_site):
    backlog = [False, False, True]
    for process in (site, make_site()) * 2:
        periodic.do_when_due(process.rt.store, "sweep", backlog.pop)
    assert backlog == [False]
    with site.rt.store.write() as session:
        session.execute(update(PeriodicTask).values(due_at=ago(1)))
    periodic.do_when_due(site.rt.store, "sweep", backlog.pop)
    assert not backlog
