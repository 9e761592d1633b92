"""Tools with a schema and no body, which the API's client runs."""

from envoy_flask import Tool
from envoy_flask.chats import commands, sending
from tests.support.desk import asks_for, ledger_of
from tests.support.host import calls_of


def locate(**declared):
    return Tool.from_schema("locate", "Ask the device.", {"type": "object"}, **declared)


def test_result_is_taken_once_and_only_after_consent(make_site, provider, waiting):
    site = make_site(locate(consent="always"))
    chat_id, call = waiting(site, ("locate", {}))
    api, path = site.api(), f"/api/calls/{call['id']}/result"
    assert api.post(path, json={"result": 1}).status_code == 409

    api.decide(call["id"])
    assert calls_of(api.wait(chat_id))[0]["awaits_client"]
    assert site.api("admin").post(path, json={"result": 1}).status_code == 404
    for bad in ({}, {"error": ""}, {"result": 1, "error": "both"}):
        assert api.post(path, json=bad).status_code == 422
    assert api.post(path, json={"result": {"floor": 2}}).json["status"] == "ok"
    assert api.post(path, json={"error": "Lost"}).status_code == 409
    api.wait(chat_id, "idle")
    assert provider.requests[1].results == [{"floor": 2}]


def test_clients_error_fails_the_call(make_site, waiting):
    site = make_site(locate())
    _, call = waiting(site, ("locate", {}))
    settled = site.api().post(f"/api/calls/{call['id']}/result", json={"error": "No signal"}).json
    assert (settled["status"], settled["result"]["error"]) == ("failed", "No signal")


def test_write_that_the_client_never_answers_is_unknown(make_site, provider):
    api = make_site(locate(timeout=0.05)).api()
    provider.script(asks_for(("locate", {})))
    api.send(chat_id := api.new_chat())
    assert calls_of(api.wait(chat_id, "idle"))[0]["status"] == "unknown"


def test_only_chats_made_through_the_api_are_offered_one(make_site, provider):
    site = make_site(locate())
    api, agent = site.api(), site.person("agent")
    provider.script(asks_for(("locate", {})))
    chat = commands.create(site.rt.chats, agent, commands.NewChat(toolset="test"), "page")
    sending.send(site.rt.chats, agent, chat.id, "Where am I?")
    assert calls_of(api.wait(chat.id))[0]["status"] == "denied"
    assert provider.requests[0].tool_names == []


def test_result_that_comes_too_late_is_kept_beside_the_badge(make_site, provider):
    site = make_site(locate(timeout=0.05))
    api = site.api()
    provider.script(asks_for(("locate", {})))
    api.send(chat_id := api.new_chat())
    (call,) = calls_of(api.wait(chat_id, "idle"))
    for result in ("first", "second"):
        late = api.post(f"/api/calls/{call['id']}/result", json={"result": result})
        assert late.status_code == 409
    (call,) = calls_of(api.chat(chat_id))
    assert (call["status"], call["late"]) == ("unknown", {"status": "ok", "result": "first"})
    assert "first" in ledger_of(site, chat_id)[-1]["reason"]
