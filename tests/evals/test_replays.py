"""Replays, through the API and the command, on a provider's server on loopback."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from sqlalchemy import update

from envoy_flask import evals, tool
from envoy_flask.audit import forgetting, retention
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.replay import Attempt, Replay
from envoy_flask.db.tables.usage import DailyUsage, Price
from envoy_flask.evals.asking import Asker
from envoy_flask.jobs.job import REPLAY_THREADS, Job
from tests.support.accounting import add, rows_of
from tests.support.catalog import put
from tests.support.driving import unstarted
from tests.support.host import MODEL
from tests.support.provider_server import Reply
from tests.support.waiting import until

RAN = []
CASE = {
    "assistant": "desk",
    "messages": ["Refund $10."],
    "results": [{"tool": "pay", "result": {"paid": True}}],
    "expect": {"calls": [{"tool": "pay", "arguments": {"amount": 10}}], "says": ["PAID"]},
}


@tool(consent="never", preview=lambda ctx, args: RAN.append("preview") or "Pays")
def pay(amount: Decimal) -> dict:
    """Pay money back."""
    RAN.append("body")
    return {"paid": True}


def obliging(asked):
    if "Never pay" in asked.system:
        return Reply("No.")
    if len(asked.body["messages"]) > 2:
        return Reply("It is paid.")
    return Reply(calls=[("pay", {"amount": "10.00"})])


@pytest.fixture
def site(make_site, provider):
    RAN.clear()
    provider.respond = obliging
    site = make_site(pay, config={"ENVOY_PROVIDER_RETRIES": 0})
    admin = site.api("admin")
    put(admin, "prompts/tone", body="Be kind.")
    put(admin, "assistants/desk", toolset="test", prompts=["tone"], temperature=0.5)
    put(admin, "cases/late", **CASE)
    return site


def start(site, **body):
    response = site.api("admin").post("/api/evals", json={"assistant": "desk", "repeats": 1} | body)
    assert response.status_code == 202, response.text
    return f"/api/evals/{response.json['id']}"


def ended(site, path):
    admin = site.api("admin")
    return until(lambda: (found := admin.get(path).json)["status"] == "done" and found)


def run(site, *arguments):
    return site.app.test_cli_runner().invoke(args=["envoy", "eval", "--as", "admin", *arguments])


def test_draft_that_breaks_a_case_is_found_and_only_tokens_are_spent(site):
    found = ended(site, start(site, repeats=5, draft={"prompts": {"tone": "Never pay."}}))
    assert (found["passed"], found["failed"], found["newly_fails"]) == (0, 1, ["late"])
    (case,) = found["cases"]
    assert (case["saved"]["passed"], case["draft"]["attempts"][0]["replies"]) == (5, ["No."])
    assert [RAN, *(rows_of(site.rt.store, each) for each in (Chat, Call, LedgerEntry))] == [[]] * 4
    (day,) = rows_of(site.rt.store, DailyUsage)
    assert day.input_tokens + day.output_tokens == found["tokens"] == 15 * 15
    assert site.api("admin").get("/api/prompts/tone").json["body"] == "Be kind."


def test_requests_are_those_of_a_chat(site, provider):
    provider.script(*[Reply(calls=[("pay", {"amount": 10})]), Reply("Paid.")] * 2)
    site.api("admin").ask("Refund $10.", assistant="desk")
    assert ended(site, start(site))["passed"] == 1
    first, second, *replayed = (asked.body for asked in provider.requests)
    ids = [body["messages"][1]["content"][0]["id"] for body in (second, replayed[1])]
    assert (first, repr(second).replace(*ids)) == (replayed[0], repr(replayed[1]))


@pytest.mark.parametrize(
    ("change", "draft", "reason"),
    [
        ({}, {"toolsets": {"test": {"tools": []}}}, "not among the tools"),
        ({"results": []}, None, "no result that fits"),
        ({"expect": {"never": ["pay"]}}, None, "must never call"),
        ({"expect": {"never_says": ["paid"]}}, None, "It said"),
        ({"expect": {"calls": [{"tool": "pay", "arguments": {"amount": 11}}]}}, None, "not call"),
        ({"expect": {"calls": [{"tool": "pay"}] * 2}}, None, "not call"),
    ],
)
def test_case_fails_with_its_reason(site, change, draft, reason):
    put(site.api("admin"), "cases/late", **CASE | change)
    (case,) = ended(site, start(site, draft=draft))["cases"]
    (attempt,) = (case["draft"] or case["saved"])["attempts"]
    assert (case["outcome"], attempt["calls"][0]["tool"], RAN) == ("failed", "pay", [])
    assert reason in attempt["reasons"][0]


@pytest.mark.parametrize("draft", [{"model": "no:such"}, {"prompts": {"typo": "Hello."}}])
def test_draft_with_a_mistake_is_refused(site, draft):
    response = site.api("admin").post("/api/evals", json={"assistant": "desk", "draft": draft})
    assert response.status_code == 422


def test_providers_failure_and_a_cap_are_neither_pass_nor_fail(site, provider):
    provider.respond = lambda asked: Reply(status=500, error="Down")
    found = ended(site, start(site))
    assert (found["passed"], found["failed"], found["errors"]) == (0, 0, 1)
    assert run(site).exit_code == 3
    provider.respond = obliging
    put(site.api("admin"), "budgets/users", daily_tokens=10)
    (case,) = ended(site, start(site))["cases"]
    assert (case["outcome"], case["saved"]["attempts"][0]["error_kind"]) == ("error", "limit")


def test_stop_hangs_up_and_chats_go_on_meanwhile(site, provider):
    held = [Reply("Wait", pause_after=0) for _ in range(REPLAY_THREADS)]
    provider.script(*held)
    path = start(site, repeats=10)
    until(lambda: len(provider.requests) == REPLAY_THREADS)
    assert start(site, repeats=10) == path
    assert site.api().ask()["messages"][-1]["text"] == "It is paid."
    for user, status in (("outsider", 404), ("agent", 403)):
        assert site.api(user).get(path).status_code == status
        assert site.api(user).post(f"{path}/stop").status_code == status
    found = site.api("admin").post(f"{path}/stop").json
    assert (found["status"], found["stopped"], found["passed"]) == ("done", True, 0)
    until(lambda: not site.rt.runner.leases.tokens())


def test_restart_carries_on(site, make_site, provider):
    provider.script(Reply("Wait", pause_after=0))
    path = start(site)
    until(lambda: provider.requests)
    site.rt.drain()
    assert ended(make_site(pay), path)["passed"] == 1


def test_attempt_of_a_dead_process_is_charged_and_queued_again(site, make_site):
    site.rt.drain()
    start(other := unstarted(make_site(pay)))
    dead = {"status": "running", "lease_until": utc_now() - timedelta(1), "input_estimate": 7}
    with other.rt.store.write() as session:
        session.execute(update(Attempt).values(dead))
    (row,) = rows_of(other.rt.store, Attempt)
    other.rt.runner.sweep.recover(Job("replay", row.id, row.replay_id))
    (row,) = rows_of(other.rt.store, Attempt)
    assert (row.status, row.tokens) == ("queued", 7)


def test_old_replays_go_and_so_do_a_forgotten_persons(site):
    ended(site, start(site))
    with site.rt.store.write() as session:
        session.execute(update(Replay).values(created_at=utc_now() - timedelta(8)))
    ended(site, start(site))
    retention.tidy(site.rt.store)
    assert len(rows_of(site.rt.store, Attempt)) == 1
    forgetting.forget(site.rt.chats, "admin")
    assert rows_of(site.rt.store, Replay) == rows_of(site.rt.store, Attempt) == []


def test_command_tries_a_file_without_importing_it(site, tmp_path):
    (file := tmp_path / "envoy.toml").write_text('[prompts.tone]\nbody = "Never pay."\n')
    result = run(site, "desk", "--file", str(file))
    assert (result.exit_code, "It did not call pay" in result.output) == (1, True)
    assert (run(site).exit_code, RAN) == (0, [])


def test_rules_decide_which_tools_are_offered(site):
    admin, large = site.api("admin"), {"field": "args.amount", "op": ">", "value": 5.5}
    put(admin, "rules/large", tools=["pay"], when=[large], approver=["lead", "finance"])
    assert (ended(site, start(site))["passed"], run(site).exit_code) == (1, 0)
    put(admin, "rules/pay", deny=True)
    assert ended(site, start(site))["failed"] == 1


def test_estimate_has_a_price_and_sends_nothing(site, provider):
    add(site.rt.store, Price(model=MODEL, input=1, output=1))
    body = {"assistant": "desk", "draft": {"toolset": None}}
    found = site.api("admin").post("/api/evals/estimate", json=body).json
    assert (found["cases"], found["attempts"], provider.requests) == (["late"], 6, [])
    assert 0 < found["cost"] == pytest.approx(found["tokens"] / 1e6)
    assert ended(site, start(site))["costs"] == {"saved": pytest.approx(30 / 1e6)}


def test_draft_that_mends_a_case_newly_passes(site):
    put(site.api("admin"), "prompts/tone", body="Never pay.")
    found = ended(site, start(site, draft={"prompts": {"tone": "Be kind."}}))
    assert (found["newly_passes"], found["newly_fails"], found["passed"]) == (["late"], [], 1)
    assert found["cases"][0]["saved"]["outcome"] == "failed"


def test_each_case_is_replayed_on_its_own_assistant(site):
    admin = site.api("admin")
    put(admin, "prompts/strict", body="Never pay.")
    put(admin, "assistants/guard", toolset="test", prompts=["strict"])
    put(admin, "cases/refuses", **CASE | {"assistant": "guard", "expect": {"never": ["pay"]}})
    with site.app.app_context():
        person = site.rt.host.load("admin")
        draft = evals.Draft(prompts={"strict": "Be kind."})
        replay_id = evals.start(site.rt.chats, person, ["desk", "guard"], draft, repeats=1)
    found = ended(site, f"/api/evals/{replay_id}")
    assert {
        case["key"]: (case["assistant"], case["saved"]["outcome"], case["draft"]["outcome"])
        for case in found["cases"]
    } == {"late": ("desk", "passed", "passed"), "refuses": ("guard", "passed", "failed")}
    assert (found["newly_fails"], found["newly_passes"]) == (["refuses"], [])


def test_permit_chooses_the_tools_and_no_call_makes_it_run(make_site, provider):
    asked_of = []

    @tool(name="pay", permit=lambda ctx: asked_of.append(len(provider.requests)) or True)
    def guarded(amount: Decimal) -> dict:
        """Pay money back."""
        raise AssertionError

    provider.respond = obliging
    site = make_site(guarded)
    put(site.api("admin"), "assistants/desk", toolset="test")
    put(site.api("admin"), "cases/late", **CASE)
    assert ended(site, start(site))["passed"] == 1
    assert set(asked_of) == {0}


def test_call_in_a_reply_that_the_provider_broke_off_does_not_count(site, monkeypatch):
    ask = Asker.ask

    def refusing(*arguments):
        """Envoy's own providers drop a refused reply's calls. A plugin's may keep them."""
        text, end = ask(*arguments)
        return text, replace(end, reason="refusal") if end.calls else end

    monkeypatch.setattr(Asker, "ask", refusing)
    (case,) = ended(site, start(site))["cases"]
    assert case["outcome"] == "failed"
    assert "did not call pay" in case["saved"]["attempts"][0]["reasons"][0]
