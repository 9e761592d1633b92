"""Every way in which a call can end, and what the model is told of it."""

import logging

import pytest
from flask import abort
from pydantic import BaseModel
from sqlalchemy.exc import NoResultFound

from envoy_flask import Forbidden, Invalid, NotFound, ToolError, Toolset, tool
from tests.support.desk import asks_for, ledger_of, refund_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


class Receipt(BaseModel):
    number: int


def raising(error):
    def body():
        raise error

    return body


ENDINGS = [
    ("read", lambda: {"number": 1}, "ok", None),
    ("write", lambda: {"error": "Too late", "type": "closed"}, "failed", "closed"),
    ("write", raising(Forbidden("No")), "denied", "forbidden"),
    ("write", raising(Invalid("No")), "failed", "invalid"),
    ("write", raising(NotFound("No")), "failed", "not_found"),
    ("write", raising(NoResultFound()), "failed", "not_found"),
    ("write", lambda: abort(404), "failed", "not_found"),
    ("write", raising(ToolError("Words")), "failed", "error"),
    ("read", raising(ValueError("hunter2")), "failed", "error"),
    ("read", lambda: {"number": "hunter2"}, "failed", "error"),
    ("write", raising(ValueError("hunter2")), "unknown", "unknown"),
    ("write", raising(SystemExit(1)), "unknown", "unknown"),
]


def tool_that(body, name, access):
    def run() -> Receipt:
        """Do it."""
        return body()

    return tool(run, name=name, access=access)


def test_each_ending_has_its_status_and_type(make_site, provider, caplog):
    tools = [tool_that(body, f"t{n}", access) for n, (access, body, *_) in enumerate(ENDINGS)]
    site = make_site(*tools)
    provider.script(asks_for(*[(each.name, {}) for each in tools]))
    with caplog.at_level(logging.ERROR):
        chat = site.api().ask()

    told = provider.requests[1].results
    assert [
        (call["status"], result.get("type"))
        for call, result in zip(calls_of(chat), told, strict=True)
    ] == [(status, kind) for *_, status, kind in ENDINGS]
    assert "hunter2" not in str(chat) + str(provider.requests[1].body)
    assert "hunter2" in caplog.text
    finals = [entry["status"] for entry in ledger_of(site, chat["id"])]
    assert sorted(s for s in finals if s not in ("queued", "running")) == sorted(
        e[2] for e in ENDINGS
    )


def test_write_that_breaks_its_output_schema_is_ok_with_a_warning(make_site, provider):
    site = make_site(tool_that(lambda: {"number": "x"}, "pay", "write"))
    provider.script(asks_for(("pay", {})))
    (call,) = calls_of(site.api().ask())
    assert call["status"] == "ok"
    assert "do not repeat" in call["result"]["warning"]
    assert "do not repeat" in str(provider.requests[1].results)


def test_calls_that_never_reach_a_tool(make_site, provider, desk):
    asked = []
    refund = desk.refund(consent=lambda ctx, args: asked.append(args) or True)
    lookup, slow = desk.lookup(permit=lambda ctx: "boss" in ctx.roles), desk.slow()
    site = make_site(refund, lookup, slow, toolsets=[Toolset("some", tools=[refund, lookup])])
    provider.script(
        asks_for(
            ("nothing", {}),
            ("refund", '{"amount": 9'),
            ("refund", {"amount": "many"}),
            ("lookup", {"order": 1}),
            ("slow", {}),
        )
    )
    chat = site.api().ask(toolset="some")

    assert provider.requests[0].tool_names == ["refund"]
    assert [call["status"] for call in calls_of(chat)] == ["failed"] * 3 + ["denied"] * 2
    assert [result["type"] for result in provider.requests[1].results] == [
        "unknown_tool",
        "invalid",
        "invalid",
        "forbidden",
        "forbidden",
    ]
    assert not desk.runs
    assert not asked


def test_call_cut_off_by_the_token_limit_never_runs(make_site, provider, desk):
    site = make_site(desk.slow())
    provider.script(Reply(calls=[("slow", "")], stop="length"))
    (call,) = calls_of(site.api().ask())
    assert (call["status"], call["result"]["type"]) == ("failed", "invalid")
    assert not desk.runs


def test_read_only_chat_gets_no_writes(make_site, provider, desk):
    site = make_site(desk.lookup(), desk.refund(consent="never"))
    provider.script(asks_for(("lookup", {"order": 1}), refund_of(5)))
    chat = site.api().ask(read_only=True)
    assert provider.requests[0].tool_names == ["lookup"]
    assert [call["status"] for call in calls_of(chat)] == ["ok", "denied"]
    assert not desk.ran("refund")


def test_chat_with_no_toolset_has_no_tools(make_site, provider, desk):
    site = make_site(desk.lookup())
    provider.script(asks_for(("lookup", {"order": 1})))
    (call,) = calls_of(site.api().ask(toolset=None))
    assert (provider.requests[0].tool_names, call["status"], desk.runs) == ([], "denied", [])


def test_hosts_veto_and_a_rule_that_raises_deny(make_site, provider, desk):
    site = make_site(
        desk.lookup(),
        desk.refund(consent=lambda ctx, args: 1 / 0),
        authorize_tool=lambda tool, ctx: tool.name != "lookup",
    )
    provider.script(asks_for(("lookup", {"order": 1}), refund_of(5)))
    assert [call["status"] for call in calls_of(site.api().ask())] == ["denied", "denied"]
    assert not desk.runs


@pytest.mark.parametrize(("access", "status"), [("read", "failed"), ("write", "unknown")])
def test_timeout_settles_the_call_and_a_late_result_is_kept_beside_it(
    make_site, provider, desk, access, status
):
    site = make_site(desk.slow(access=access, timeout=0.05))
    provider.script(asks_for(("slow", {})))
    api = site.api()
    chat = api.ask()
    assert (chat["state"], calls_of(chat)[0]["status"]) == ("idle", status)

    desk.release.set()
    call = until(lambda: (call := calls_of(api.chat(chat["id"]))[0])["late"] and call)
    assert (call["status"], call["late"]["status"]) == (status, "ok")
    assert "ended late" in ledger_of(site, chat["id"])[-1]["reason"]
    assert len(provider.requests) == 2


def test_long_result_is_cut_for_the_model_and_a_nul_is_replaced(make_site, provider):
    @tool(access="read")
    def dump() -> str:
        """Say a lot."""
        return "head\0" + "x" * 50_000 + "tail"

    site = make_site(dump)
    provider.script(asks_for(("dump", "")))
    (call,) = calls_of(site.api().ask())
    (told,) = provider.requests[1].results
    assert call["result"] == "head\ufffd" + "x" * 50_000 + "tail"
    assert (told[:4], told[-4:], len(told)) == ("head", "tail", 20_000)
    assert "characters cut" in told


def test_tool_asks_after_unknown_until_a_person_records_what_happened(make_site, provider):
    runs = []

    @tool
    def wire() -> str:
        """Send money."""
        runs.append(1)
        if len(runs) == 1:
            raise ConnectionError
        return "sent"

    site = make_site(wire)
    api = site.api()
    provider.script(asks_for(("wire", {})), asks_for(("wire", {})))
    chat = api.ask()
    unknown, again = calls_of(chat)
    assert (unknown["status"], again["status"], len(runs)) == ("unknown", "pending", 1)
    assert "may or may not have acted" in again["reasons"][0]
    api.decide(again["id"], "decline")
    api.wait(chat["id"], "idle")

    record = f"/api/calls/{unknown['id']}/resolution"
    assert site.api("colleague").post(record, json={"happened": False}).status_code == 404
    assert api.post(record, json={"happened": False, "note": "Bank says no"}).status_code == 200
    assert api.post(record, json={"happened": True}).status_code == 409

    provider.script(asks_for(("wire", {})))
    api.send(chat["id"])
    assert [c["status"] for c in calls_of(api.wait(chat["id"]))] == ["unknown", "declined", "ok"]
    assert "did not take effect. Bank says no" in str(provider.requests[-1].body)
