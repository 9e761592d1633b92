"""A trial says what a rule would have done to the calls in the ledger."""

from datetime import timedelta

import pytest
from flask import render_template
from sqlalchemy import update

from envoy_flask.audit import forgetting
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.trial import LINKED, try_rule
from envoy_flask.cli import commands
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.preference import Preferences
from envoy_flask.db.totals import period_start
from tests.support.agents import agent_of
from tests.support.desk import refund_of
from tests.support.host import User
from tests.support.retail import DAILY, Retail, cancel, over, save_rule, statuses
from tests.support.shop import at_rest, outcome


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    return make_site(*retail.tools())


def test_the_page_links_a_bounded_number_of_calls(site):
    statuses(site.api(), *map(cancel, range(10, 12 + LINKED)))
    rule = RuleDefinition(tools=["cancel"], when=over(10), approver="lead")
    with site.app.test_request_context():
        trial = try_rule(site.rt.catalog, "north", "draft", rule, 30)
        page = render_template("envoy/rules/trial.html", trial=trial)
    assert f"In the last 30 days this would have asked {LINKED + 1} more times and denied 0" in page
    assert page.count("<a ") == LINKED
    assert trial.groups[0].latest[0].id in page


def tried(site, key="draft", days=30, **rule):
    body = {"tools": ["cancel"]} | rule
    answer = site.api("admin").post(f"/api/rules/{key}/trial?days={days}", json=body)
    assert answer.status_code == 200, answer.text
    return answer.json


def split(trial):
    return {(each["effect"], each["outcome"]): each["count"] for each in trial["matches"]}


def rewrite(site, call=None, **values):
    with site.rt.store.write() as session:
        entries = update(LedgerEntry).values(**values)
        session.execute(entries.filter_by(call_id=call["id"]) if call else entries)


def made_at(site, moment, order):
    call = outcome(site.api(), cancel(order))
    rewrite(site, call, at=moment)
    return call["id"]


def test_matches_are_split_by_what_approvers_decided(site):
    save_rule(site, "large", when=over(200), approver="finance")
    save_rule(site, "huge", when=over(1000), deny=True)
    calls = [outcome(site.api(), cancel(order)) for order in (5, 150, 301, 302, 303, 304, 2000)]
    approve = {"decision": "approve"}
    bodies = approve, {"decision": "decline"}, approve | {"arguments": {"order": 50}}
    for call, body in zip(calls[2:], bodies, strict=False):
        answer = site.api("treasurer").post(f"/api/calls/{call['id']}/decision", json=body)
        assert answer.status_code == 200, answer.text
        at_rest(site.api(), call)

    trial = tried(site, when=over(100), approver="finance", watch=True)
    fates = "unasked", "approved", "edited", "declined", "waiting", "denied"
    assert split(trial) == {("asked", fate): 1 for fate in fates}
    assert (trial["calls"], trial["matched"], trial["asked"], trial["skipped"]) == (7, 6, 1, 0)
    assert trial["matches"][0]["latest"] == [calls[1]["id"]]
    assert tried(site, when=over(100), approver=["finance", "lead"])["asked"] == 5
    assert tried(site, when=over(100), deny=True)["denied"] == 5
    assert tried(site, "huge", when=over(5000))["freed"] == 1
    assert (tried(site, "large")["matched"], tried(site, "large")["asked"]) == (5, 0)


def test_total_that_depends_on_a_role_counts_the_calls_of_that_role(make_site, desk):
    site = make_site(desk.refund(consent="never"))
    calls = [outcome(site.api(), refund_of(amount)) for amount in (60, 50)]
    rewrite(site, at=utc_now())
    of_support = {"field": "person.roles", "op": "contains", "value": "support"}
    daily = DAILY | {"sum": "args.amount", "value": 100}
    trial = tried(site, tools=["refund"], when=[of_support, daily], deny=True)
    assert [each["latest"] for each in trial["matches"]] == [[calls[1]["id"]]]


def test_only_calls_that_would_have_acted_add_to_totals(site):
    save_rule(site, "odd", when=[{"field": "args.order", "op": "=", "value": 35}], consent="always")
    orders = cancel(60), cancel(50), cancel(39, ending="fails"), cancel(35), cancel(40), cancel(1)
    calls = [outcome(site.api(), each) for each in orders]
    rewrite(site, at=utc_now())
    for period in "hour", "day", "week", "month":
        trial = tried(site, when=[DAILY | {"value": 100, "period": period}], deny=True)
        assert [each["latest"] for each in trial["matches"]] == [[calls[5]["id"], calls[1]["id"]]]


def test_totals_follow_the_owners_days_and_the_part_of_a_day_that_the_window_cuts(site):
    cut = utc_now() - timedelta(days=2)
    # A zone in which the window begins at about noon.
    zone = f"Etc/GMT{cut.hour - 12:+d}"
    with site.rt.store.write() as session:
        session.merge(Preferences(owner="north", timezone=zone))
    midnight = period_start("day", cut + timedelta(days=1), zone)
    made_at(site, cut - timedelta(hours=1), 90)
    late = made_at(site, midnight - timedelta(seconds=1), 20)
    made_at(site, midnight, 95)
    trial = tried(site, days=2, when=[DAILY | {"value": 100}], deny=True)
    assert (trial["calls"], [each["latest"] for each in trial["matches"]]) == (2, [[late]])


def test_an_hour_is_the_last_sixty_minutes(site):
    start = utc_now() - timedelta(days=1)
    calls = [made_at(site, start + timedelta(minutes=it), 60) for it in (0, 59, 60, 61)]
    trial = tried(site, when=[DAILY | {"value": 100, "period": "hour"}], deny=True)
    assert trial["matches"][0]["latest"] == [calls[3], calls[1]]


@pytest.mark.parametrize(
    ("rule", "skipped"),
    [
        ({"when": over(1), "deny": True}, 2),
        ({"when": [{"field": "state.customer", "op": "is missing"}], "deny": True}, 2),
        ({"when": [{"field": "caller", "op": "=", "value": "program"}], "deny": True}, 2),
        ({"roles": ["lead"]}, 2),
        ({"when": [{"field": "args.order", "op": ">", "value": 1}], "deny": True}, 1),
        ({"deny": True}, 0),
    ],
)
def test_calls_of_old_releases_and_forgotten_people_are_skipped_not_passed(site, rule, skipped):
    outcome(site.api(), cancel(5))
    rewrite(site, request=None, grounds=None)
    outcome(site.api("treasurer"), cancel(6))
    forgetting.forget(site.rt.chats, "treasurer")
    outcome(site.api(), cancel(7))
    trial = tried(site, **rule)
    assert (trial["calls"], trial["skipped"], trial["denied"]) == (3, skipped, 3 - skipped)


def test_it_is_checked_as_a_save_is_and_runs_and_changes_nothing(site, retail):
    outcome(site.api(), cancel(5))
    admin, path = site.api("admin"), "/api/rules/draft/trial"
    rule = {"tools": ["cancel"], "when": over(1), "deny": True}
    retail.orders = None  # Asking for facts would now raise.
    assert admin.post(path, json=rule).json["denied"] == 1
    assert (admin.get("/api/rules").json["rules"], retail.cancelled) == ([], [5])
    wrong = rule | {"when": [{"field": "facts.amout", "op": ">", "value": 1}]}
    refused = admin.post(path, json=wrong)
    assert refused.status_code == 422
    assert refused.json == admin.put("/api/rules/draft", json=wrong).json
    assert admin.post(path, json={}).status_code == 422
    assert admin.post(f"{path}?days=0", json=rule).status_code == 422
    assert site.api().post(path, json=rule).status_code == 403
    site.users["other"] = User("other", "south", {"admin"})
    assert site.api("other").post(path, json=rule).json["calls"] == 0


def test_import_check_tries_each_changed_rule(site):
    save_rule(site, "old", when=over(400), deny=True)
    statuses(site.api(), cancel(5), cancel(300), cancel(500))
    file = """
        [rules.large]
        tools = ["cancel"]
        when = [{ field = "facts.amount", op = ">", value = 200 }]
        approver = ["lead", "finance"]
    """
    arguments = ["import", "-", "--check", "--prune", "--owner", "north"]
    result = site.app.test_cli_runner().invoke(commands, arguments, input=file)
    assert result.exit_code == 0, result.output
    assert "  In the last 30 days this would have asked 1 more time and denied 0." in result.output
    assert "  It would no longer ask about or deny 1 call." in result.output


def test_a_rule_that_says_a_read_sends_asks_about_marked_calls(site):
    identify = ("identify", {"customer": "c1"})
    assert statuses(site.api(), identify) + statuses(agent_of(site), identify) == ["ok", "ok"]
    assert split(tried(site, tools=["identify"], sends=True)) == {("asked", "unasked"): 1}
