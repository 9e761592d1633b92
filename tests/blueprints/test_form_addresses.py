"""The address that a form leaves in the address bar can be opened."""

import pytest
from flask import url_for

from envoy_flask import create_app


@pytest.mark.parametrize("is_hosted", [True, False])
def test_every_forms_address_is_a_page_or_leads_to_one(is_hosted, site, tmp_path):
    config = {"ENVOY_DATA_DIR": tmp_path, "ENVOY_PLUGINS": ["basics"]}
    app = site.app if is_hosted else create_app(config)
    rules, routes = list(app.url_map.iter_rules()), app.url_map.bind("localhost")
    pages = {rule.rule for rule in rules if "GET" in rule.methods}
    forms = [
        rule
        for rule in rules
        if "POST" in rule.methods
        and rule.rule not in pages
        and not ("/api/" in rule.rule or "/mcp/" in rule.rule)
    ]
    assert len(forms) > 40
    for form in forms:
        with app.test_request_context():
            path = url_for(form.endpoint, **dict.fromkeys(form.arguments, 1))
        answer = app.test_client().get(path)
        assert answer.status_code == 303, path
        assert routes.match(answer.location, return_rule=True)[0].rule in pages, path


@pytest.mark.parametrize(
    ("form", "page"),
    [
        ("/webhooks/abc/secret", "/webhooks/abc"),
        ("/webhooks/channels", "/webhooks"),
        ("/webhooks/email/test", "/webhooks"),
        ("/chats/abc/delete", "/chats/abc"),
        ("/chats/abc/calls/def/decision", "/chats/abc"),
        ("/default-model", "/providers"),
    ],
)
def test_it_leads_to_the_page_that_has_the_form(site, form, page):
    assert site.signed_in("operator").get(form).location == site.rt.url_prefix + page


def test_programs_and_the_host_still_get_405(site):
    site.app.add_url_rule("/orders", "orders", lambda: "", methods=["POST"])
    assert site.app.test_client().get("/orders").status_code == 405
    assert site.api().get("/api/calls/abc/decision").status_code == 405
    assert site.api().get("/mcp/test").status_code == 405
