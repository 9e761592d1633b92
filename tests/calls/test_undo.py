import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from pydantic import SecretStr
from sqlalchemy import select, update

from envoy_flask import ToolError, Toolset, tool
from envoy_flask.audit import forgetting, retention
from envoy_flask.calls import execution
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.undo import Undo
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.shop import at_rest, make_call, outcome
from tests.support.waiting import until

PIN = "pin-93718"
CANCEL = "cancel", {"order": 7, "pin": PIN}


def take_back(ctx, args, result):
    return "reopen", args


@pytest.fixture
def reopened():
    return []


@pytest.fixture
def desk(make_site, reopened):
    def make(undo=take_back, fault=None, returns=None, of_cancel=None, **of_reopen):
        @tool(undo=undo, returns=returns, **(of_cancel or {}))
        def cancel(order: int, pin: SecretStr) -> dict:
            """Cancel."""
            return {"order": order}

        @tool(**of_reopen)
        def reopen(order: int, pin: SecretStr, note: str = "") -> str:
            """Reopen."""
            if fault:
                raise fault
            reopened.append((order, pin.get_secret_value()))
            return "Open."

        return make_site(cancel, reopen)

    return make


def press(api, call):
    return api.post(f"/api/calls/{call['id']}/undo")


def kept(site):
    with site.rt.store.read() as session:
        return session.scalars(select(Undo)).all()


def test_six_clicks_by_two_people_make_one_call(desk, reopened):
    site = desk()
    first = outcome(api := site.api(), CANCEL)
    people = [site.api(name) for name in ("agent", "admin") * 3]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda each: press(each, first), people))
    assert sorted(each.status_code for each in answers) == [201] + [409] * 5
    (made,) = [each.json for each in answers if each.status_code == 201]
    assert made["undoes"] == first["id"]
    until(lambda: at_rest(api, first)["undo"] == {"id": made["id"], "status": "ok"})
    assert reopened == [(7, PIN)]
    assert kept(site)[0].arguments is None


def test_card_model_and_ledger_follow_an_undo(desk, provider):
    site = desk(consent="always")
    provider.script(asks_for(CANCEL), Reply("Done."), Reply("I see."))
    chat = (api := site.api()).ask()
    (first,), page, admin = calls_of(chat), site.signed_in(), site.signed_in("admin")
    action = f"/approvals/{first['id']}/undo"
    assert f'"/assistant{action}"' in page.get(f"/chats/{chat['id']}").text
    (place,) = {page.post(action).location for _ in range(2)}
    second = {"id": place.rpartition("/")[2]}
    assert "cannot be undone" in page.get(f"/approvals/{second['id']}").text
    assert first["id"] in page.get(f"/approvals/{second['id']}/undone").location
    api.decide(second["id"])
    until(lambda: "has been undone" in page.get(f"/chats/{chat['id']}").text)
    for one, other in ((first, second), (second, first)):
        text = admin.get(f"/ledger/calls/{one['id']}").text
        assert f"/ledger/calls/{other['id']}" in text
        assert PIN not in text
    api.send(chat["id"])
    api.wait(chat["id"], "idle")
    assert str(provider.requests[-1]).count("has undone it") == 1

    api.put(f"/api/chats/{chat['id']}/readers/role:admin")
    copy = (reader := site.api("admin")).post(f"/api/shared/{chat['id']}/copy").json["id"]
    text = admin.get(f"/chats/{copy}").text
    assert "has been undone" in text
    assert second["id"] not in text
    reader.send(copy)
    reader.wait(copy, "idle")
    assert str(provider.requests[-1]).count("has undone it") == 1


def test_declined_undo_is_tried_again_after_the_chat_is_gone(desk, provider, reopened):
    site = desk(consent="always")
    provider.script(asks_for(CANCEL), Reply("Done."))
    chat = (api := site.api()).ask()
    (first,) = calls_of(chat)
    api.decide(press(api, first).json["id"], "decline")
    api.delete(f"/api/chats/{chat['id']}")
    assert "/undo" in site.signed_in("admin").get(f"/ledger/calls/{first['id']}").text
    api.decide((second := press(api, first).json)["id"])
    assert at_rest(api, second)["status"] == "ok"
    assert reopened == [(7, PIN)]


@pytest.mark.parametrize(("fault", "again"), [(ToolError("No."), 201), (RuntimeError(), 409)])
def test_only_an_undo_that_did_nothing_is_tried_again(desk, fault, again):
    first = outcome(api := desk(fault=fault).api(), CANCEL)
    at_rest(api, second := press(api, first).json)
    assert press(api, second).status_code == 409
    assert press(api, first).status_code == again


@pytest.mark.parametrize(
    "undo",
    [
        lambda ctx, args, result: None,
        lambda ctx, args, result: result.clear() or 1 / 0,
        lambda ctx, args, result: "reopen",
        lambda ctx, args, result: ("no_such_tool", {}),
        lambda ctx, args, result: ("reopen", args | {"note": args["pin"]}),
    ],
)
def test_a_fault_leaves_the_badge_and_no_undo(desk, undo, caplog):
    first = outcome(api := desk(undo).api(), CANCEL)
    assert (first["status"], first["result"], first["can_undo"]) == ("ok", {"order": 7}, False)
    assert press(api, first).status_code == 409
    assert PIN not in caplog.text


def test_a_slow_undo_does_not_hold_the_badge(desk, monkeypatch):
    monkeypatch.setattr(execution, "_UNDO_SECONDS", 0)
    go_on = threading.Event()
    api = desk(lambda ctx, args, result: go_on.wait(30) and ("reopen", args)).api()
    first = outcome(api, CANCEL)
    assert (first["status"], first["can_undo"]) == ("ok", False)
    go_on.set()
    until(lambda: at_rest(api, first)["can_undo"])


def test_it_passes_the_gate_as_whoever_pressed(desk, reopened):
    site = desk(permit=lambda ctx: "admin" in ctx.roles)
    first, admin = outcome(api := site.api(), CANCEL), site.api("admin")
    assert press(site.api("treasurer"), first).status_code == 404
    assert press(api, first).json["status"] == "denied"
    admin.put("/api/pause", json={"reason": "Audit"})
    assert press(admin, first).json["status"] == "denied"
    admin.delete("/api/pause")
    admin.put("/api/rules/reopen", json={"approver": "finance"})
    assert press(admin, first).json["approvers"] == ["finance"]
    assert not reopened


def test_an_undo_made_from_outsiders_text_asks(desk):
    first = outcome(api := desk(returns="untrusted").api(), CANCEL)
    assert "outsiders" in press(api, first).json["reasons"][0]


def test_an_undo_refills_no_total(desk):
    site = desk()
    once = {"when": [{"count": True, "per": "person", "period": "hour", "op": ">", "value": 1}]}
    site.api("admin").put("/api/rules/cancel", json=once | {"deny": True})
    first = outcome(api := site.api(), CANCEL)
    assert at_rest(api, press(api, first).json)["status"] == "ok"
    assert outcome(api, CANCEL)["status"] == "denied"


def test_an_undo_refills_no_grant(desk):
    api = desk(of_cancel={"consent": "always", "grantable": True}).api()
    api.decide(make_call(api, CANCEL)["id"], grant={"seconds": 3600, "calls": 1})
    granted = outcome(api, CANCEL)
    assert granted["grant"]
    assert at_rest(api, press(api, granted).json)["status"] == "ok"
    assert outcome(api, CANCEL)["status"] == "pending"


def test_an_undo_whose_tool_is_outside_the_toolset_does_not_run(make_site):
    ran = []

    @tool(undo=lambda ctx, args, result: ("reopen", {}))
    def cancel() -> str:
        """Cancel."""
        return "Cancelled."

    @tool
    def reopen() -> str:
        """Reopen."""
        ran.append(True)
        return "Open."

    site = make_site(cancel, toolsets=[Toolset("other", description="Other.", tools=[reopen])])
    first = outcome(api := site.api(), ("cancel", {}))
    until(lambda: at_rest(api, first)["can_undo"])
    for person in (api, site.api("admin")):
        answer = press(person, first).json
        assert answer["status"] == "denied"
        assert "toolset" in str(answer["result"])
    assert not ran


@pytest.mark.parametrize("setting", ["chat_retention_days", "ledger_retention_days"])
def test_retention_and_forgetting_erase_it(desk, setting):
    site = desk()
    first, _ = outcome(api := site.api(), CANCEL), outcome(api, CANCEL)
    site.api("admin").put("/api/settings", json={setting: 1})
    with site.rt.store.write() as session:
        old = update(Undo).filter_by(call_id=first["id"])
        session.execute(old.values(created_at=utc_now() - timedelta(2)))
    retention.apply(site.rt.chats)
    assert (len(kept(site)), at_rest(api, first)["can_undo"]) == (1, False)
    with site.rt.app.app_context():
        forgetting.forget(site.rt.chats, "agent")
    assert not kept(site)
