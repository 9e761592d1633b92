"""The JSON API's edges: who gets in, what is refused, listing, and its own description."""

import base64
import json

import pytest
from openapi_spec_validator import validate

from tests.support.host import MODEL, PREFIX


def test_api_needs_a_valid_token_or_a_cookie_with_its_csrf_token(site):
    nobody = site.app.test_client()
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        response = nobody.post(f"{PREFIX}/api/chats", headers=headers)
        assert (response.status_code, response.json["type"]) == (401, "unauthorized")

    browser = site.signed_in()
    assert browser.post("/api/chats").status_code == 201
    assert browser.post("/api/chats", headers={"X-CSRF-Token": "é"}).status_code == 403
    assert browser.post("/api/chats", headers={"Origin": "https://other.test"}).status_code == 403


def test_without_current_user_every_page_says_why_it_refuses(make_site):
    response = make_site(current_user=None).signed_in().get("/")
    assert (response.status_code, "current_user" in response.text) == (403, True)


def test_user_whom_the_host_keeps_out_gets_403_by_either_door(make_site):
    site = make_site(authorize=lambda user: user.id != "colleague")
    site.users["agent"].org = None
    for name in ("agent", "colleague"):
        assert site.api(name).get("/api/chats").status_code == 403
        assert site.signed_in(name).get("/").status_code == 403


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("{", 422, "not JSON"),
        ("[]", 422, "object"),
        ('{"text": 5}', 422, "text"),
        ('{"text": "hi", "txet": 1}', 422, "txet"),
        ('{"text": " "}', 422, "message"),
        ('{"text": NaN}', 422, "NaN"),
        ('{"text": ' + "[" * 65 + "]" * 65 + "}", 422, "ENVOY_MAX_JSON_DEPTH"),
        ("[" * 500_000, 422, "ENVOY_MAX_JSON_DEPTH"),
        (json.dumps({"text": "x" * 200_001}), 413, "ENVOY_MAX_MESSAGE_CHARS"),
        (json.dumps({"text": "x" * 2_200_000}), 413, "ENVOY_MAX_BODY_BYTES"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_message_is_refused_with_its_cause(site, body, status, named):
    api = site.api()
    response = api.post(f"/api/chats/{(chat_id := api.new_chat())}/messages", data=body)
    assert (response.status_code, named in response.json["error"]) == (status, True)
    assert api.chat(chat_id)["messages"] == []


def test_new_chat_names_what_is_unknown(site):
    for field in ("toolset", "model", "prompt", "assistant"):
        response = site.api().post("/api/chats", json={field: "no:such"})
        assert (response.status_code, "no:such" in response.json["error"]) == (422, True)


def test_text_that_a_database_cannot_hold_is_replaced(site):
    api = site.api()
    chat = api.ask("a\0b\ud800c", title="t\0")
    assert (chat["title"], chat["messages"][0]["text"]) == ("t\ufffd", "a\ufffdb\ufffdc")
    assert api.get("/api/chats/%00").status_code == 404


def test_file_goes_to_the_model_as_what_its_bytes_are(site, provider):
    api = site.api()
    path = f"/api/chats/{(chat_id := api.new_chat())}/messages"

    def send(name, data):
        file = {"name": name, "data": base64.b64encode(data).decode()}
        return api.post(path, json={"text": "See this.", "files": [file]})

    assert "is not a PNG" in send("photo.png", b"\x00\x01\xff").json["error"]
    assert "UTF-8" in send("notes.txt", "Grüße".encode("cp1252")).json["error"]
    assert send("../notes.txt", "Grüße".encode("utf-16")).status_code == 202
    assert api.wait(chat_id)["messages"][0]["files"] == ["notes.txt"]
    assert "Grüße" in str(provider.requests[0].body)


def test_chats_are_listed_by_last_activity_in_pages_and_searched(site):
    api = site.api()
    first, second, third = (api.new_chat(title=title) for title in ("100% Wool", "B", "C"))
    site.api("colleague").new_chat(title="Wool")
    api.send(second, "Where is the Ölkanne?")
    api.wait(second)

    def ids(**query):
        page = api.get("/api/chats", query_string=query).json
        return [chat["id"] for chat in page["chats"]], page["next"]

    found, cursor = ids(limit=2)
    assert (found, ids(before=cursor)) == ([second, third], ([first], None))
    assert [ids(q=q)[0] for q in ("wool", "%", "where Ölkanne", "_")] == [
        [first],
        [first],
        [second],
        [],
    ]
    if site.rt.store.is_sqlite:
        assert ids(q="öLKANNE")[0] == [second]
    assert api.get("/api/chats?before=soon").status_code == 422


def test_chat_is_renamed_switched_and_deleted(make_site):
    api = make_site(config={"ENVOY_MODELS": f"{MODEL},openai:gpt-6"}).api()
    path = f"/api/chats/{api.ask()['id']}"
    assert api.open("PATCH", path, json={"title": "New", "model": "no:such"}).status_code == 422
    changed = api.open("PATCH", path, json={"model": "openai:gpt-6"}).json
    assert (changed["title"], changed["model"]) == ("Go on.", "openai:gpt-6")
    assert (api.delete(path).status_code, api.get(path).status_code) == (200, 404)


def test_openapi_document_is_valid_and_describes_every_body(site):
    document = site.api().get("/api/openapi.json").json
    validate(document)
    assert document["servers"] == [{"url": PREFIX}]
    assert "202" in document["paths"]["/api/chats/{chat_id}/messages"]["post"]["responses"]
    operations = [
        (path, method, it) for path, of in document["paths"].items() for method, it in of.items()
    ]
    assert all(operation["summary"] for *_, operation in operations)
    bodiless = {
        path
        for path, method, it in operations
        if method not in ("get", "delete") and "requestBody" not in it
    }
    assert bodiless == {
        "/api/automations/{key}/runs/{chat_id}/stop",
        "/api/calls/{call_id}/detach",
        "/api/calls/{call_id}/undo",
        "/api/chats/{chat_id}/retry",
        "/api/chats/{chat_id}/stop",
        "/api/chats/{chat_id}/readers/{reader}",
        "/api/evals/{eval_id}/stop",
        "/api/shared/{chat_id}/copy",
    }


def test_body_of_unstated_length_is_held_to_the_limit_too(make_site):
    response = (
        make_site(config={"ENVOY_MAX_BODY_BYTES": 2000})
        .api()
        .post(
            "/api/chats",
            data=b"{}" + b" " * 3000,
            headers={"Transfer-Encoding": "chunked"},
            environ_overrides={"wsgi.input_terminated": True},
        )
    )
    assert (response.status_code, "ENVOY_MAX_BODY_BYTES" in response.json["error"]) == (413, True)


def test_unknown_path_and_wrong_method_answer_in_json(site):
    assert site.api().get("/api/nothing").json["type"] == "not_found"
    assert site.api().put("/api/chats").json["type"] == "method_not_allowed"
    assert site.app.test_client().get("/api/nothing").mimetype == "text/html"


def test_authorize_that_gives_no_real_answer_admits_nobody(make_site):
    response = make_site(authorize=lambda user: user.id.isdigit).api().get("/api/chats")
    assert (response.status_code, "authorize" in response.json["error"]) == (503, True)
