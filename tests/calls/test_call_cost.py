"""A call asks little of the database, and no more for the calls and grants that came before it."""

import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import event, insert, select

from envoy_flask import ToolContext, tool
from envoy_flask.calls import direct, recovery
from envoy_flask.calls.applying import apply
from envoy_flask.db.tables.base import new_id, utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.grant import Grant
from tests.support.agents import agent_of, request_of
from tests.support.shop import at_rest, make_call, outcome, refund
from tests.support.waiting import until

pytestmark = pytest.mark.sqlite_only


def copy_first(site, table, times, **changes):
    with site.rt.store.write() as session:
        row = session.execute(select(table.__table__)).mappings().first()
        copies = [{**row, "id": new_id(), **changes} for _ in range(times)]
        session.execute(insert(table.__table__), copies)


def test_giver_of_200_grants_is_loaded_as_often_as_the_giver_of_one(make_site, shop):
    def loads_for(order):
        loaded.clear()
        assert outcome(api, refund(600, order=order))["status"] == "ok"
        return loaded.count("treasurer")

    site, loaded = make_site(shop.refund()), []
    first = make_call(api := site.api(), refund(600))
    site.api("treasurer").decide(first["id"], grant={"seconds": 3600})
    at_rest(api, first)
    load = site.rt.host.load_user
    object.__setattr__(site.rt.host, "load_user", lambda id: loaded.append(id) or load(id))
    with_one = loads_for(order=2)
    copy_first(site, Grant, 199)
    assert loads_for(order=3) == with_one > 0


@pytest.mark.parametrize("way", ["python", "mcp", "mcp again"])
def test_sqlite_takes_no_more_steps_after_a_long_history(make_site, way):
    @tool(consent="never")
    def note(text: str) -> str:
        """Keep a note."""
        return text

    def steps_for(text):
        steps.clear()
        if way == "python":
            assert site.envoy.call("agent", "note", {"text": text}).wait().result == text
        else:
            body = request_of("note", {"text": "Hi" if "again" in way else text})
            assert not agent.post("/mcp/test", json=body).json["result"].get("isError")
        until(lambda: not site.rt.runner._active)
        return len(steps)

    site, steps, me = make_site(note), [], threading.current_thread().name
    agent = agent_of(site, trusted=True)

    @event.listens_for(site.rt.store.engine, "checkout")
    def count_steps(connection, *_):
        # Background threads ask by the clock.
        is_ours = threading.current_thread().name in (me, "envoy-call")
        connection.set_progress_handler((lambda: steps.append(1)) if is_ours else None, 1)

    steps_for("first")
    earlier = utc_now() - timedelta(days=1)
    copy_first(site, Call, 3000, created_at=earlier, started_at=earlier, finished_at=earlier)
    # Passing over a row takes at least three steps.
    assert 0 < steps_for("later") < 3 * 3000


def test_outcome_of_a_call_keeps_what_was_stored_while_its_tool_ran(make_site):
    @tool(consent="never")
    def note(text: str, ctx: ToolContext) -> str:
        """Keep a note."""
        with site.rt.calls.locked(ctx.chat_id) as tx:
            call = tx.session.get_one(Call, ctx.call_id)
            call.followup = replace(call.followup, tries=1)
            apply(tx, call, recovery.timed_out(call))
        return text

    site = make_site(note)
    handle = site.envoy.call("agent", "note", {"text": "Hi"})
    until(lambda: handle.status == "unknown" and not site.rt.runner._active)
    followup = direct.read(site.rt.calls, handle.id).followup
    assert (followup.tries, followup.late_result.result) == (1, "Hi")
    assert handle.wait().status == "unknown"
    assert handle.result == direct.result_of(site.rt.calls, handle.id) != "Hi"


def test_handle_gives_the_stored_result_without_asking_for_it(make_site, monkeypatch):
    @tool(consent="never")
    def note(text: str) -> dict:
        """Keep a note."""
        return {"lines": (text,), 7: None}

    site = make_site(note)
    handle = site.envoy.call("agent", "note", {"text": "Hi"})
    until(lambda: not site.rt.runner._active)
    stored = direct.result_of(site.rt.calls, handle.id)
    monkeypatch.delattr(direct, "_column")
    handle.result["lines"].clear()
    assert handle.wait().result == stored == {"lines": ["Hi"], "7": None}
