"""Every door to a tool gets the same verdict, and the ledger keeps what it was about."""

import math
from contextlib import contextmanager
from itertools import count

from flask import g
from sqlalchemy import select

from envoy_flask import tool
from envoy_flask.calls import standing
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from tests.support.catalog import text_of
from tests.support.desk import asks_for
from tests.support.public import chat_path, open_assistant, start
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


def test_held_calls_go_on_once_their_tool_is_no_longer_serial(make_site, shop, monkeypatch):
    serial_refund = shop.refund(consent="never")
    api = make_site(serial_refund).api()
    shop.may_go_on.clear()
    calls = [make_call(api, refund(amount)) for amount in (1, 2, 3)]
    until(lambda: shop.paid)
    monkeypatch.setattr(serial_refund, "serial", False)
    shop.may_go_on.set()
    assert [at_rest(api, call)["status"] for call in calls] == ["ok"] * 3


def test_invalid_call_does_not_run_because_it_was_stored_late(make_site, monkeypatch):
    purged = []

    @tool(consent="never")
    def purge() -> None:
        """Delete every order."""
        purged.append(True)

    def as_after_an_outage(*parts):
        monkeypatch.setattr(standing, "Gathered", fresh)
        return fresh(*parts, at=-math.inf)

    site, fresh = make_site(purge), standing.Gathered
    monkeypatch.setattr(standing, "Gathered", as_after_an_outage)
    call = outcome(site.api(), ("purge", {"older_than_days": 365}))
    assert (call["status"], purged) == ("failed", [])


def test_callers_take_turns_on_a_key_and_each_keeps_its_order(make_site, shop, monkeypatch):
    site = make_site(shop.refund(consent="never"))
    api, other = site.api(), site.api("colleague")
    # Each job has to pass the key on by itself. A sweep between two jobs would start any call.
    monkeypatch.setattr(site.rt.runner.sweep, "_offer_all", lambda waiting, in_line: None)
    shop.may_go_on.clear()
    calls = [make_call(api, refund(amount)) for amount in (1, 2, 3)]
    until(lambda: shop.paid)
    theirs = make_call(other, refund(9))
    until(lambda: len(site.rt.runner._active) == 1, "their job to find the key taken")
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


def test_toolset_preview_asks_rules_within_around_call_as_a_chat_does(make_site):
    @contextmanager
    def around_call(ctx):
        g.tenant = ctx.owner
        yield

    @tool(permit=lambda: g.tenant == "north")
    def careful() -> None:
        """Do nothing."""

    admin = make_site(careful, around_call=around_call).signed_in("admin")
    assert "gets 1 of 1 tool" in text_of(admin.get("/toolsets/test"))


def test_visitor_is_not_offered_a_tool_after_its_unknown(make_site, provider):
    @tool(public=True)
    def find() -> str:
        """Break halfway."""
        raise RuntimeError

    site = make_site(find)
    provider.script(asks_for(("find", {})))
    visitor = site.signed_in(None)
    chat_path(visitor, start(visitor, open_assistant(site)))
    assert [list(each.tool_names) for each in provider.requests] == [["find"], []]
