import pytest

from envoy_flask import Uncertain, tool
from envoy_flask.audit import retention
from tests.support.desk import asks_for, ledger_of
from tests.support.host import calls_of
from tests.support.shop import make_call, outcome
from tests.support.waiting import until


def paying(verify):
    @tool(verify=verify)
    def pay() -> None:
        """Pay."""
        raise Uncertain

    return pay


def test_yes_is_recorded_in_the_tools_name_and_the_model_is_told(make_site, provider, monkeypatch):
    monkeypatch.setattr("envoy_flask.calls.verifying.PAUSES", (0, 0))
    answers, asked = iter([None, True]), []
    site = make_site(paying(lambda ctx, args: asked.append(ctx.call_id) or next(answers)))
    provider.script(asks_for(("pay", {})))
    api = site.api()
    chat_id = api.ask()["id"]
    call = until(lambda: (call := calls_of(api.chat(chat_id))[0])["resolution"] and call)
    assert (call["status"], call["resolution"]["user_name"]) == ("unknown", "pay")
    assert asked == [call["id"]] * 2
    assert ledger_of(site, chat_id)[-1]["actor"] == "pay"
    api.send(chat_id)
    api.wait(chat_id)
    assert "The tool has checked: the call took effect" in str(provider.requests[-1].body)
    assert site.api("admin").get("/api/ledger/calls?status=unresolved").json["calls"] == []


@pytest.mark.parametrize(
    ("verify", "words"),
    [
        (lambda ctx, args: False, "finds no sign"),
        (lambda ctx, args: 1 / 0, "cannot tell"),
        (lambda ctx, args: "yes", "cannot tell"),
    ],
)
def test_anything_else_is_shown_and_leaves_the_call_open(make_site, verify, words):
    site = make_site(paying(verify))
    call = outcome(site.api(), ("pay", {}))
    until(lambda: words in site.signed_in().get(f"/approvals/{call['id']}").text)
    (record,) = site.api("admin").get("/api/ledger/calls?status=unresolved").json["calls"]
    assert record["call"] == call["id"]
    assert make_call(site.api(), ("pay", {}))["status"] == "pending"


def unknown_call_of_a_deleted_chat(site, provider):
    provider.script(asks_for(("pay", {})))
    chat = site.api().ask()
    assert site.api().delete(f"/api/chats/{chat['id']}").status_code == 200
    assert site.api().get(f"/api/chats/{chat['id']}").status_code == 404
    return chat["id"], calls_of(chat)[0]["id"]


def unresolved(site):
    return site.api("admin").get("/api/ledger/calls?status=unresolved").json["calls"]


def test_call_of_a_deleted_chat_is_kept_until_it_is_resolved(make_site, provider):
    site = make_site(paying(None))
    chat_id, call_id = unknown_call_of_a_deleted_chat(site, provider)
    retention.tidy(site.rt.store)
    assert site.signed_in().get(f"/approvals/{call_id}").status_code == 200
    admin = site.signed_in("admin")
    assert "Record what happened" in admin.get(f"/ledger/calls/{call_id}").text
    admin.post(f"/ledger/calls/{call_id}/resolution", data={"happened": "yes"})
    assert unresolved(site) == []
    assert ledger_of(site, chat_id)[-1]["event"] == "resolved"
    retention.tidy(site.rt.store)
    assert site.api().get(f"/api/calls/{call_id}").status_code == 404


def test_call_of_a_deleted_chat_is_still_verified(make_site, provider, monkeypatch):
    monkeypatch.setattr("envoy_flask.calls.verifying.PAUSES", (0,) * 100)
    deleted = []
    site = make_site(paying(lambda ctx, args: ctx.chat_id in deleted and bool(ctx.user)))
    deleted.append(unknown_call_of_a_deleted_chat(site, provider)[0])
    until(lambda: not unresolved(site))
