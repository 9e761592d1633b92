"""Sending twice does it once."""

from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.mark.parametrize(
    ("user", "path", "fields", "status"),
    [
        ("admin", "/assistants/_new", {"name": "Helper"}, 302),
        ("admin", "/prompts/_new", {"key": "p", "body": "Hi"}, 302),
        ("admin", "/settings", {"revision": "0", "two_people": "on"}, 303),
        ("agent", "/tokens", {"label": "Mine"}, 201),
        ("agent", "/", {"opener": "Hello"}, 303),
        ("operator", "/webhooks", {"url": "http://127.0.0.1:9/x", "topic": "calls"}, 201),
    ],
)
@pytest.mark.both_databases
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
