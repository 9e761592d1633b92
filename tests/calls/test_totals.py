"""Totals are exact, whatever runs at once and whatever is deleted."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import delete, func, select, update

from envoy_flask.audit import forgetting, retention
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.total import Total, TotalShare
from envoy_flask.db.totals import period_start
from tests.support.retail import DAILY, Order, Retail, cancel, over, save_rule, statuses
from tests.support.shop import at_rest, make_call, outcome


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    return make_site(*retail.tools())


def at_most(site, amount, **total):
    save_rule(site, "daily", when=[DAILY | {"value": amount} | total], deny=True)


@pytest.mark.both_databases
@pytest.mark.parametrize("bound", ["total", "hourly limit"])
def test_thirty_calls_at_once_from_two_processes_never_pass_one(site, make_site, retail, bound):
    if bound == "total":
        at_most(site, 75)
    else:
        site.api("admin").put("/api/budgets/tools/cancel", json={"calls_per_hour": 7})
    apis = [site.api(), make_site(*retail.tools()).api()]

    def call(number):
        api = apis[number % 2]
        body = {"tool": "cancel", "arguments": {"order": 10}, "conversation": str(number)}
        return at_rest(api, api.post("/api/calls", json=body | {"toolset": "test"}).json)["status"]

    with ThreadPoolExecutor(30) as pool:
        found = list(pool.map(call, range(30)))
    assert (found.count("ok"), found.count("denied"), len(retail.cancelled)) == (7, 23, 7)


@pytest.mark.both_databases
@pytest.mark.parametrize("is_saved_first", [True, False])
def test_only_calls_that_may_have_acted_count(site, retail, is_saved_first):
    retail.orders[0] = Order(Decimal(-500))
    if is_saved_first:
        at_most(site, 100)
    earlier = cancel(60, ending="fails"), cancel(30, ending="breaks"), cancel(0)
    assert statuses(site.api(), *earlier[:2]) == ["failed", "unknown"]
    api = site.api()
    with site.rt.store.read() as session:
        unknown = session.scalar(select(Call.id).filter_by(state="unknown"))
    api.post(f"/api/calls/{unknown}/resolution", json={"happened": False})
    assert statuses(api, earlier[2]) == ["ok"]
    at_most(site, 100)
    assert statuses(api, cancel(71), cancel(70), cancel(1)) == ["denied", "ok", "denied"]
    assert statuses(site.api("colleague"), cancel(100)) == ["ok"]


def test_amounts_add_up_as_decimals_and_the_card_has_the_standing(site, retail):
    retail.orders = {1: Order(Decimal("0.1")), 2: Order(Decimal("0.2"))}
    at_most(site, 0.3)
    assert statuses(site.api(), cancel(1), cancel(2)) == ["ok", "ok"]
    denied = outcome(site.api(), cancel(1))["id"]
    with site.rt.store.read() as session:
        assert session.get(Call, denied).grounds.totals == ("$0.30 of $0.30 today",)


def test_count_is_kept_for_each_value_and_covers_only_calls_that_meet_the_rest(site, retail):
    retail.orders[99] = Order(Decimal(99), "c2")
    count = {"count": True, "per": "facts.customer", "period": "month", "op": ">", "value": 1}
    save_rule(site, "monthly", when=[*over(10), count], deny=True)
    assert statuses(site.api(), cancel(5), cancel(20), cancel(5)) == ["ok"] * 3
    assert statuses(site.api("colleague"), cancel(20), cancel(99)) == ["denied", "ok"]


def test_total_is_checked_again_after_an_approval(site):
    at_most(site, 100)
    save_rule(site, "confirm", consent="always")
    api = site.api()
    calls = [make_call(api, cancel(60)) for _ in range(2)]
    found = [api.decide(call["id"]) and at_rest(api, call)["status"] for call in calls]
    assert found == ["ok", "denied"]


def test_forgetting_pruning_and_changing_the_bound_reset_nothing(site):
    at_most(site, 100)
    assert statuses(site.api(), cancel(90)) == ["ok"]
    forgetting.forget(site.rt.chats, "agent")
    with site.rt.store.write() as session:
        session.execute(delete(LedgerEntry))
    retention.tidy(site.rt.store)
    at_most(site, 110)
    assert statuses(site.api(), cancel(21), cancel(20)) == ["denied", "ok"]


def test_rule_that_returns_counts_the_calls_in_between_once(site):
    at_most(site, 100)
    assert statuses(site.api(), cancel(40)) == ["ok"]
    assert site.api("admin").delete("/api/rules/daily").status_code == 200
    assert statuses(site.api(), cancel(40)) == ["ok"]
    at_most(site, 100)
    assert statuses(site.api(), cancel(21), cancel(20)) == ["denied", "ok"]


def test_hour_slides_and_ended_totals_are_deleted(site):
    at_most(site, 100, period="hour")
    assert statuses(site.api(), cancel(70), cancel(30), cancel(1)) == ["ok", "ok", "denied"]
    earlier = utc_now() - timedelta(minutes=61)
    with site.rt.store.write() as session:
        session.execute(update(TotalShare).filter_by(amount="70").values(at=earlier))
    assert statuses(site.api(), cancel(71), cancel(70)) == ["denied", "ok"]
    with site.rt.store.write() as session:
        session.execute(update(Total).values(ends_at=earlier))
    retention.tidy(site.rt.store)
    with site.rt.store.read() as session:
        assert session.scalar(select(func.count()).select_from(TotalShare)) == 0


@pytest.mark.parametrize(
    ("period", "start"),
    [("day", "2026-03-31 07:00"), ("week", "2026-03-30 07:00"), ("month", "2026-03-01 08:00")],
)
def test_periods_follow_the_owners_clock(period, start):
    now = datetime(2026, 4, 1, 3, tzinfo=UTC)
    assert f"{period_start(period, now, 'America/Los_Angeles'):%Y-%m-%d %H:%M}" == start
