from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.desk import asks_for
from tests.support.driving import time_out
from tests.support.shop import at_rest, make_call, refund
from tests.support.waiting import until

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("serial", [True, lambda ctx, args: args["order"]], ids=["true", "key"])
def test_two_refunds_at_once_in_two_processes_do_not_pass_finance(make_site, shop, waiting, serial):
    sites = [make_site(shop.refund(preview=None, serial=serial)) for _ in range(2)]
    calls = [waiting(site, refund(400))[1] for site in sites]
    apis = [site.api() for site in sites]
    shop.may_go_on.clear()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda api, call: api.decide(call["id"]), apis, calls))
    until(lambda: shop.paid)
    shop.may_go_on.set()
    ends = sorted((end["status"], end["approvers"]) for end in map(at_rest, apis, calls))
    assert ends == [("ok", []), ("pending", ["finance"])]


def test_other_keys_and_waiting_calls_hold_nobody_up(make_site, shop):
    api = make_site(shop.refund(consent=lambda ctx, args: args["amount"] > 10)).api()
    assert make_call(api, refund(50))["status"] == "pending"
    shop.may_go_on.clear()
    calls = [make_call(api, refund(1, order)) for order in (1, 2, 1)]
    until(lambda: len(shop.paid) == 2)
    assert sorted(shop.paid) == [(1, 1), (2, 1)]
    shop.may_go_on.set()
    assert [at_rest(api, call)["status"] for call in calls] == ["ok"] * 3


def test_key_is_held_past_a_timeout_until_the_thread_ends(make_site, shop):
    site = make_site(shop.refund(consent="never"))
    api, other = site.api(), site.api("colleague")
    shop.may_go_on.clear()
    first = make_call(api, refund(1))
    time_out(site.rt)
    assert at_rest(api, first)["status"] == "unknown"
    second = make_call(other, refund(2))
    assert other.get(f"/api/calls/{second['id']}?wait=1.5").json["status"] == "queued"
    shop.may_go_on.set()
    assert at_rest(other, second)["status"] == "ok"


def test_calls_of_one_step_run_in_the_order_asked(make_site, shop, provider):
    provider.script(asks_for(*map(refund, range(1, 6))))
    make_site(shop.refund(consent="never")).api().ask()
    assert [amount for _, amount in shop.paid] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("conversations", [1, 6])
def test_people_take_turns_at_a_key_each_in_the_order_sent(make_site, shop, conversations):
    site = make_site(shop.refund(consent="never"))
    api, other = site.api(), site.api("colleague")
    shop.may_go_on.clear()
    for amount in range(1, 7):
        body = {"toolset": "test", "tool": "refund", "arguments": refund(amount)[1]}
        body["conversation"] = str(amount % conversations)
        assert api.post("/api/calls", json=body).status_code == 201
        until(lambda: shop.paid)
    make_call(other, refund(99))
    shop.may_go_on.set()
    until(lambda: len(shop.paid) == 7)
    amounts = [amount for _, amount in shop.paid]
    assert amounts.index(99) == 1
    if conversations == 1:
        assert amounts == [1, 99, 2, 3, 4, 5, 6]
