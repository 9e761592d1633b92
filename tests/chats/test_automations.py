import html
import re
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import text, update

from envoy_flask import Uncertain, tool
from envoy_flask.audit import notices
from envoy_flask.catalog.schedules import next_times
from envoy_flask.chats import automations
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.change import Change
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.webhook import CHANNEL, Delivery, Webhook
from tests.support.accounting import rows_of
from tests.support.catalog import put
from tests.support.desk import asks_for
from tests.support.host import User, calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until

RUNS = "/api/automations/tickets/runs"


@pytest.fixture
def make(make_site, desk):
    def make(config=None, **fields):
        site = make_site(desk.refund(consent="never"), config=config)
        put(site.api("admin"), "assistants/helper", toolset="test")
        put(site.api("admin"), "automations/tickets", assistant="helper", message="Help.", **fields)
        return site

    return make


def runs(site):
    return site.api("admin").get(RUNS).json["runs"]


def test_run_is_a_marked_chat_of_its_admin_and_a_key_makes_one(make, provider):
    site = make(share=["support"])
    provider.script(asks_for(("refund", {"amount": 5})))
    admin, sent = (
        site.api("admin"),
        {"json": {"input": {"text": "Pay me"}}, "headers": {"Idempotency-Key": "t1"}},
    )
    with ThreadPoolExecutor(8) as pool:
        (chat_id,) = set(pool.map(lambda _: admin.post(RUNS, **sent).json["chat_id"], range(8)))
    chat = admin.wait(chat_id)
    assert (chat["mark"], calls_of(chat)[0]["status"]) == ("the automation's input", "pending")
    assert "Pay me" in str(provider.requests[0].body)
    assert "The automation tickets, for admin" in site.signed_in("admin").get("/approvals").text
    assert admin.post(RUNS, **sent | {"json": {"input": "other"}}).status_code == 422
    assert site.api().post(RUNS, json={}).status_code == 403
    assert site.api().get(f"/api/shared/{chat_id}").status_code == 200
    assert site.api("colleague").get(f"/api/shared/{chat_id}").status_code == 404
    assert len(runs(site)) == 1


def test_from_python(make, provider):
    provider.script(Reply("Drafted."))
    chat = make().envoy.trigger("tickets", input="Hello", idempotency_key="1").wait(30)
    assert (chat.reply, [message.role for message in chat.messages]) == (
        "Drafted.",
        ["user", "assistant"],
    )


def test_schedule_fires_once_after_downtime_whatever_the_processes(make):
    sites = [make(schedule="0 0 1 1 *") for _ in range(3)]
    with sites[0].rt.store.write() as session:
        session.execute(update(Automation).values(next_at=utc_now() - timedelta(days=900)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda site: automations.run_due(site.rt.chats), sites * 2))
    assert [run["trigger"] for run in runs(sites[0])] == ["schedule"]
    assert rows_of(sites[0].rt.store, Automation)[0].next_at > utc_now()


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2027-03-27T12:00Z", ["03-28 01:00", "03-29 00:30"]),
        ("2027-10-30T12:00Z", ["10-31 00:30", "11-01 01:30"]),
        ("2027-10-31T01:10Z", ["11-01 01:30", "11-02 01:30"]),
    ],
    ids=["skipped", "repeated", "in-the-repeat"],
)
def test_change_of_the_clocks_makes_one_run_that_day(after, expected):
    times = next_times("30 2 * * *", "Europe/Berlin", datetime.fromisoformat(after), 2)
    assert [f"{time:%m-%d %H:%M}" for time in times] == expected


def test_burst_is_queued_to_its_bound(make, provider):
    site = make({"ENVOY_MAX_TURNS_PER_USER": 2, "ENVOY_MAX_OPEN_RUNS": 5})
    go_on = threading.Event()
    start = site.rt.runner.start_job
    site.rt.runner.start_job = lambda job, run=None: go_on.is_set() and start(job, run)
    admin = site.api("admin")
    assert [admin.post(RUNS, json={}).status_code for _ in range(6)] == [202] * 5 + [429]
    admin.send(admin.new_chat())
    go_on.set()
    until(lambda: {run["state"] for run in runs(site)} == {"idle"})
    assert not any(run["error"] for run in runs(site))


def test_it_pauses_when_it_keeps_failing_or_its_admin_is_gone(make, provider):
    site = make({"ENVOY_MAX_STEPS": 1})
    admin, page = site.api("admin"), site.signed_in("admin")
    for _ in range(3):
        provider.script(asks_for(("a", {}), ("b", {})))
        admin.wait(admin.post(RUNS, json={}).json["chat_id"])
    assert "3 runs failed in a row" in page.get("/automations/tickets").text
    assert admin.post(RUNS, json={}).status_code == 409

    site.users["second"] = User("second", "north", {"admin"})
    put(site.api("second"), "automations/tickets", paused=False)
    del site.users["second"]
    assert "no longer has access" in admin.post(RUNS, json={}).json["error"]
    seen = admin.get("/api/automations/tickets").json["revision"]
    page.post("/automations/tickets/resume", data={"seen": seen})
    assert page.post("/automations/tickets/run").status_code == 303
    page.post("/automations/tickets/pause")
    assert admin.get("/api/automations/tickets").json["paused"]


@pytest.mark.parametrize(
    "fields",
    [
        {"schedule": "often"},
        {"schedule": "0 0 30 2 *"},
        {"timezone": "Mars/Base"},
        {"assistant": "nobody"},
    ],
)
def test_mistake_is_named(make, fields):
    body = {"assistant": "helper", "message": "Help."} | fields
    answer = make().api("admin").put("/api/automations/other", json=body)
    assert (answer.status_code, list(answer.json["fields"])) == (422, list(fields))


def test_export_and_import(make):
    site = make(schedule="0 9 * * MON", timezone="Asia/Tokyo")
    assert site.api("admin").delete("/api/assistants/helper").status_code == 422

    def run(*arguments, **options):
        return site.app.test_cli_runner().invoke(args=["envoy", *arguments], **options)

    text, south = run("export", "--owner", "north").stdout, site.api("outsider")
    run("import", "-", "--owner", "south", input=text)
    assert "nobody to run as" in south.get("/api/automations/tickets").json["paused_reason"]
    assert run("import", "-", "--owner", "south", "--as", "admin", input=text).exit_code == 1
    run("import", "-", "--owner", "south", "--as", "outsider", input=text)
    imported = south.get("/api/automations/tickets").json
    assert (imported["user_id"], imported["paused"], imported["timezone"]) == (
        "outsider",
        False,
        "Asia/Tokyo",
    )


def start(site, who="admin", state="idle"):
    chat_id = site.api(who).post(RUNS, json={}).json["chat_id"]
    until(lambda: runs(site)[0]["state"] == state)
    return chat_id


def test_runs_that_cannot_start_are_listed_and_their_pause_is_told_and_kept(make):
    site = make(schedule="0 0 1 1 *")
    admin, page = site.api("admin"), site.signed_in("admin")
    cli = site.app.test_cli_runner()
    file = cli.invoke(args=["envoy", "export", "--owner", "north"]).stdout
    with site.rt.store.write() as session:
        session.execute(update(Automation).values(assistant="gone"))
    for _ in range(3):
        with site.rt.store.write() as session:
            session.execute(update(Automation).values(next_at=utc_now() - timedelta(days=1)))
        automations.run_due(site.rt.chats)
    assert [(run["outcome"], run["chat_id"]) for run in runs(site)] == [("failed", None)] * 3
    assert "It could not start." in page.get("/automations/tickets").text
    last = max(rows_of(site.rt.store, Change), key=lambda change: change.id)
    assert (last.actor_name, last.action) == ("Envoy", "paused")
    assert "/automations/tickets" in page.get("/sidebar").text
    assert "/automations/tickets" not in site.signed_in("colleague").get("/sidebar").text

    assert cli.invoke(args=["envoy", "import", "-", "--owner", "north"], input=file).exit_code == 0
    put(admin, "automations/tickets", message="Help more.")
    assert "3 runs failed" in admin.get("/api/automations/tickets").json["paused_reason"]


def test_run_whose_only_call_failed_counts_towards_the_pause(make, provider):
    site = make()
    with site.rt.store.write() as session:
        session.add(Webhook(topic=CHANNEL, url="", sealed_secret=""))
    for _ in range(3):
        provider.script(asks_for(("refund", {"amount": "much"})), Reply("Sorry."))
        start(site)
    assert [run["outcome"] for run in runs(site)] == ["failed"] * 3
    assert site.api("admin").get("/api/automations/tickets").json["paused"]
    with site.app.app_context():
        notices.gather(site.rt.calls)
        notices.gather(site.rt.calls)
    assert [each.type for each in rows_of(site.rt.store, Delivery)] == ["automation.paused"]


@pytest.mark.parametrize("takes_over", [False, True])
def test_admin_opens_and_stops_a_run_they_started_or_took_over(make, provider, takes_over):
    site = make()
    for name in ("second", "third"):
        site.users[name] = User(name, "north", {"admin"})
    provider.script(asks_for(("refund", {"amount": 5})))
    chat_id = (
        site.api("admin" if takes_over else "second")
        .post(RUNS, json={"input": "x"})
        .json["chat_id"]
    )
    until(lambda: runs(site)[0]["outcome"] == "waiting")
    if takes_over:
        put(site.api("second"), "automations/tickets", message="Mine.")
    for who, status in (("third", 404), ("second", 200)):
        assert site.api(who).get(f"/api/shared/{chat_id}").status_code == status
        assert site.api(who).post(f"{RUNS}/{chat_id}/stop").status_code == status
    assert runs(site)[0]["outcome"] == "stopped"


def test_admin_who_takes_over_reads_the_run_and_nothing_after_it(make, provider):
    site = make()
    site.users["second"] = User("second", "north", {"admin"})
    first, second, browser = site.api("admin"), site.api("second"), site.signed_in("second")
    provider.script(Reply("Routine."), asks_for(("refund", {"amount": 5})), Reply("Private."))
    first.wait(chat_id := start(site))
    first.send(chat_id, "Private question")
    (later,) = calls_of(first.wait(chat_id))
    with site.rt.store.write() as session:
        session.execute(update(Chat).values(title="Private", instructions="Private"))
    put(second, "automations/tickets", message="Mine.", share=["admin"])

    copy_id = second.post(f"/api/shared/{chat_id}/copy").json["id"]
    shared = f"/shared/{chat_id}"
    for path in (shared, f"{shared}/frame?since=0", f"/api{shared}", f"/api/chats/{copy_id}"):
        seen = (second if path.startswith("/api") else browser).get(path).text
        assert ("Routine." in seen, "Private" in seen, later["id"] in seen) == (True, False, False)
    assert "Private" not in second.get("/api/shared").text
    assert browser.get(f"{shared}/calls/{later['id']}/output").status_code == 404

    first.put(f"/api/chats/{chat_id}/readers/user:second")
    assert "Private question" in second.get(f"/api{shared}").text


def test_edited_message_is_no_longer_the_run(make, provider):
    site = make(share=["support"])
    provider.script(Reply("Routine."), Reply("Private answer."))
    site.api("admin").wait(chat_id := start(site))
    site.api("admin").post(f"/api/chats/{chat_id}/turns/1/again", json={"text": "Private"})
    assert "Private answer." in str(site.api("admin").wait(chat_id))
    assert site.api().get(f"/api/shared/{chat_id}").json["messages"] == []


def test_runs_are_told_apart_and_not_inherited(make, provider):
    site = make()
    admin = site.api("admin")
    provider.script(Reply("One."), Reply("Two."))
    ids = [start(site), start(site)]
    assert [admin.wait(each)["title"] for each in ids] == ["tickets, run 1", "tickets, run 2"]
    assert "The automation tickets</h2>" in site.signed_in("admin").get(f"/chats/{ids[0]}").text
    admin.delete("/api/automations/tickets")
    put(admin, "automations/tickets", assistant="helper", message="New.", share=["support"])
    assert runs(site) == []
    assert site.api().get(f"/api/shared/{ids[0]}").status_code == 404


def test_upgrade_gives_earlier_runs_the_same_records(make, provider):
    site = make()
    provider.script(Reply("Done."), asks_for(("refund", {"amount": "much"})), Reply("Sorry."))
    start(site), start(site)
    for is_stopped in (True, False):
        provider.script(asks_for(("refund", {"amount": 5})))
        chat_id = site.api("admin").post(RUNS, json={"input": "x"}).json["chat_id"]
        until(lambda: runs(site)[0]["outcome"] == "waiting")
        if is_stopped:
            site.api("admin").post(f"{RUNS}/{chat_id}/stop")
    recorded = [run | {"started_at": None} for run in runs(site)]
    assert [run["outcome"] for run in recorded] == ["waiting", "stopped", "failed", "finished"]
    migration = runpy.run_path(
        str(Path(__file__).parents[2] / "migrations/versions/0007_record_runs.py")
    )
    with site.rt.store.write() as session:
        session.execute(text("DROP TABLE envoy_run"))
        session.execute(text("ALTER TABLE envoy_automation DROP COLUMN is_pause_untold"))
        with Operations.context(MigrationContext.configure(session.connection())):
            migration["_record_runs"]()
    assert [run | {"started_at": None} for run in runs(site)] == recorded


def test_form_that_was_opened_before_a_pause_does_not_end_it(make):
    site = make()
    page = site.signed_in("admin")
    opened = re.search(
        r'name="_?opened" value="([^"]*)"', page.get("/automations/tickets/edit").text
    )
    with site.rt.store.write() as session:
        session.get(Automation, ("north", "tickets")).pause(session, "It broke.")
    form = {
        "assistant": "helper",
        "message": "New.",
        opened[0].split('"')[1]: html.unescape(opened[1]),
    }
    assert page.post("/automations/tickets/edit", data=form).status_code == 303
    saved = site.api("admin").get("/api/automations/tickets").json
    assert (saved["message"], saved["paused"]) == ("New.", True)


def test_retried_run_is_under_way_again_and_can_be_stopped(make, provider):
    site = make()
    site.users["second"] = User("second", "north", {"admin"})
    provider.script(Reply(status=400, error="No."), asks_for(("refund", {"amount": 5})))
    chat_id = site.api("second").post(RUNS, json={"input": "x"}).json["chat_id"]
    until(lambda: runs(site)[0]["outcome"] == "failed")
    site.signed_in("admin").post(f"/chats/{chat_id}/retry")
    site.api("admin").wait(chat_id, "waiting")
    assert (runs(site)[0]["outcome"], runs(site)[0]["error"]) == ("waiting", None)
    site.api("second").post(f"{RUNS}/{chat_id}/stop")
    assert runs(site)[0]["outcome"] == "stopped"

    provider.script(asks_for(("refund", {"amount": 6})))
    site.api("admin").send(chat_id, "My own question.")
    site.api("admin").wait(chat_id, "waiting")
    site.api("second").post(f"{RUNS}/{chat_id}/stop")
    assert (runs(site)[0]["outcome"], runs(site)[0]["state"]) == ("stopped", "waiting")


def test_run_whose_chat_is_deleted_is_not_under_way(make, provider):
    site = make()
    provider.script(asks_for(("refund", {"amount": 5})))
    chat_id = site.api("admin").post(RUNS, json={"input": "x"}).json["chat_id"]
    site.api("admin").wait(chat_id, "waiting")
    assert site.api("admin").delete(f"/api/chats/{chat_id}").status_code == 200
    assert runs(site)[0]["outcome"] == "stopped"


def test_later_write_does_not_hide_an_unknown_outcome(make_site, provider):
    @tool(access="write", consent="never")
    def pay(to: str) -> str:
        """Pay someone."""
        if to == "ann":
            raise Uncertain("The bank did not answer.")
        return "Paid."

    site = make_site(pay)
    put(site.api("admin"), "assistants/helper", toolset="test")
    put(site.api("admin"), "automations/tickets", assistant="helper", message="Pay ann and bob.")
    provider.script(*(asks_for(("pay", {"to": to})) for to in ("ann", "bob")), Reply("Done."))
    admin = site.api("admin")
    chat_id = admin.post(RUNS, json={}).json["chat_id"]
    second = calls_of(admin.wait(chat_id))[-1]
    assert second["status"] == "pending", second
    admin.decide(second["id"])
    admin.wait(chat_id, "idle")
    (run,) = runs(site)
    assert (run["calls"], run["outcome"]) == ({"ok": 1, "unknown": 1}, "failed")
