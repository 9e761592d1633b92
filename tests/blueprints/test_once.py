"""Sending twice does it once."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from sqlalchemy.exc import OperationalError


@pytest.mark.parametrize(
    ("user", "path", "fields", "status"),
    [
        ("admin", "/assistants/_new", {"name": "Helper", "opened": "{}"}, 302),
        ("admin", "/prompts/_new", {"key": "p", "body": "Hi", "opened": "{}"}, 302),
        ("admin", "/settings", {"opened": "{}", "two_people": "on"}, 303),
        ("agent", "/tokens", {"label": "Mine"}, 201),
        ("agent", "/", {"opener": "Hello"}, 303),
        ("operator", "/webhooks", {"url": "http://127.0.0.1:9/x", "topic": "calls"}, 201),
    ],
)
def test_form_sent_at_once_and_again_has_one_answer(site, user, path, fields, status):
    pages = [site.signed_in(user) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda page: page.post(path, data=fields | {"once": "k"}), pages))
    assert {(each.status_code, each.location, each.text) for each in answers} == {
        (status, answers[0].location, answers[0].text)
    }


def test_key_names_one_request_of_one_person_and_a_refusal_frees_it(site):
    def create(user="agent", **body):
        return site.api(user).post("/api/chats", json=body, headers={"Idempotency-Key": "k"})

    assert create(toolset="none").status_code == 422
    assert create().json["id"] == create().json["id"] != create("admin").json["id"]
    assert create(title="Other").status_code == 422


@pytest.mark.parametrize("error", [OperationalError("", None, OSError()), RuntimeError()])
def test_failure_after_the_commit_keeps_the_key(site, monkeypatch, error):
    api, keyed = site.api(), {"json": {}, "headers": {"Idempotency-Key": "k"}}
    with monkeypatch.context() as patch:
        patch.setattr("envoy_flask.blueprints.api.chats.chat_json", Mock(side_effect=error))
        first = api.post("/api/chats", **keyed)
    again = api.post("/api/chats", **keyed)
    assert len(api.get("/api/chats").json["chats"]) == 1
    assert first.status_code >= 500
    assert "try again" not in first.json["error"]
    assert (again.status_code, "may have taken effect" in again.json["error"]) == (409, True)


def test_failure_before_any_commit_frees_the_key(site, monkeypatch):
    api, keyed = site.api(), {"json": {}, "headers": {"Idempotency-Key": "k"}}
    outage = Mock(side_effect=OperationalError("", None, OSError()))
    with monkeypatch.context() as patch:
        patch.setattr("envoy_flask.chats.commands.planned", outage)
        assert api.post("/api/chats", **keyed).status_code == 503
    assert api.post("/api/chats", **keyed).status_code == 201
