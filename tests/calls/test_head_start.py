"""What can come between the commit that stores and claims a call, and its tool."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from envoy_flask import tool
from envoy_flask.calls import direct, recovery, running
from envoy_flask.calls.applying import apply
from envoy_flask.db.store import CommitUnknown
from envoy_flask.db.tables.call import Call
from tests.support.waiting import until

OUTAGE = OperationalError("SELECT", None, ConnectionError())


@pytest.fixture
def paid():
    return []


@pytest.fixture
def site(make_site, paid):
    @tool(consent="never")
    def pay(amount: int) -> int:
        """Pay."""
        paid.append(amount)
        return amount

    return make_site(pay)


def calls_at_rest(site):
    until(lambda: not site.rt.runner._active)
    with site.rt.store.read() as session:
        return session.scalars(select(Call)).all()


def as_the_job_loads_its_user(monkeypatch, meanwhile):
    load = running.person_of
    monkeypatch.setattr(running, "person_of", lambda *args: meanwhile(load(*args)))


@pytest.mark.parametrize("took_effect", [True, False])
def test_call_runs_once_if_an_unanswered_commit_took_effect(site, paid, monkeypatch, took_effect):
    @contextmanager
    def unanswered(**options):
        lost = CommitUnknown("COMMIT", None, ConnectionError())
        with write(**options) as session:
            yield session
            is_ours = threading.current_thread() is me and site.rt.runner._active
            if is_ours and not took_effect:
                raise lost
        if is_ours:
            raise lost

    write, me = site.rt.store.write, threading.current_thread()
    monkeypatch.setattr(site.rt.store, "write", unanswered)
    with pytest.raises(CommitUnknown):
        site.envoy.call("agent", "pay", {"amount": 5})
    assert [call.status for call in calls_at_rest(site)] == ["ok"] * took_effect
    assert paid == [5] * took_effect


def test_call_is_not_left_unknown_by_an_outage_before_its_tool(site, paid, monkeypatch):
    def fail(_):
        raise OUTAGE

    as_the_job_loads_its_user(monkeypatch, fail)
    site.envoy.call("agent", "pay", {"amount": 5})
    (call,) = calls_at_rest(site)
    assert (call.status, call.output.result["type"], paid) == ("failed", "not_run", [])


def test_tool_is_not_entered_for_a_user_who_has_just_lost_a_role(site, paid, monkeypatch):
    as_the_job_loads_its_user(monkeypatch, lambda person: replace(person, roles=frozenset()))
    site.envoy.call("treasurer", "pay", {"amount": 5})
    (call,) = calls_at_rest(site)
    assert (call.status, paid) == ("failed", [])
    assert "lost a role" in call.output.result["error"]


@pytest.mark.parametrize("times_out", [True, False])
def test_slow_user_keeps_out_only_a_call_that_has_ended(site, paid, monkeypatch, times_out):
    def time_out(person):
        with site.rt.store.read() as session:
            call = session.scalars(select(Call)).one()
        with site.rt.calls.locked(call.caller_id) as tx:
            if times_out:
                apply(tx, tx.session.get_one(Call, call.id), recovery.timed_out(call))
        return person

    monkeypatch.setattr(running, "_MOMENT_SECONDS", -1)
    as_the_job_loads_its_user(monkeypatch, time_out)
    handle = site.envoy.call("agent", "pay", {"amount": 5})
    calls_at_rest(site)
    assert (handle.status, paid) == (("unknown", []) if times_out else ("ok", [5]))
    if times_out:
        assert direct.read(site.rt.calls, handle.id).followup.late_result.status == "failed"
