"""Every door to a tool gets the same verdict, and the ledger keeps what it was about."""

from itertools import count

import pytest
from sqlalchemy import select

from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from tests.support.shop import at_rest, make_call, outcome, refund
from tests.support.waiting import until


def test_a_calls_row_stays_small():
    assert len(Call.__table__.columns) <= 40


def test_serial_key_that_is_never_the_same_denies(make_site, shop):
    keys = count()
    api = make_site(shop.refund(consent="never", serial=lambda ctx, args: next(keys))).api()
    call = outcome(api, refund(1))
    assert (call["status"], "serial key" in call["result"]["error"]) == ("denied", True)
    assert not shop.paid


@pytest.mark.both_databases
def test_callers_take_turns_on_a_key_and_each_keeps_its_order(make_site, shop):
    site = make_site(shop.refund(consent="never"))
    api, other = site.api(), site.api("colleague")
    shop.may_go_on.clear()
    calls = [make_call(api, refund(amount)) for amount in (1, 2, 3)]
    until(lambda: shop.paid)
    theirs = make_call(other, refund(9))
    shop.may_go_on.set()
    assert [at_rest(api, calls[-1])["status"], at_rest(other, theirs)["status"]] == ["ok", "ok"]
    assert [amount for _, amount in shop.paid] == [1, 9, 2, 3]


def test_allowed_call_is_claimed_as_it_is_stored(make_site, desk):
    asked = []
    site = make_site(desk.refund(consent="never", permit=lambda ctx: not asked.append(ctx.user)))
    call = site.envoy.call("agent", "refund", {"amount": 5}).wait(20)
    with site.rt.store.read() as session:
        entries = session.scalars(select(LedgerEntry).order_by(LedgerEntry.id)).all()
    assert [entry.event for entry in entries] == ["requested", "started", "settled"]
    assert (call.status, len(asked), entries[0].at) == ("ok", 1, entries[1].at)
    request = entries[0].request
    assert (request.tool.name, request.caller, request.roles) == ("refund", "program", {"support"})
