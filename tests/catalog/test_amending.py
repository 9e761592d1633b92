from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.accounting import add, entry
from tests.support.catalog import put

RULE = {"approver": "finance", "roles": ["support"], "consent": "always", "untrusted": True}
CAPS = {"daily_usd": 5, "monthly_usd": 50, "monthly_tokens": 9000}
SAVED_THEN_SENT = [
    ("prompts/style", {"body": "Be brief.", "archived": True}, {"description": "Ours"}),
    ("toolsets/desk", {"tools": ["find"], "roles": ["support"]}, {"include": ["inner"]}),
    ("rules/find", RULE, {"sends": True}),
    ("assistants/desk", {"roles": ["finance"], "daily_tokens": None}, {"name": "Renamed"}),
    ("assistants/other", {"name": "Other"}, {"max_steps": 3}),
    ("automations/daily", {"assistant": "desk", "message": "Go", "paused": True}, {"share": ["a"]}),
    ("settings", {"assistants_only": True, "two_people": False}, {"chat_retention_days": 90}),
    ("budgets/users", CAPS, {"daily_tokens": 10}),
    ("budgets/users/admin", CAPS, {"daily_tokens": 10}),
    ("budgets/owners/north", CAPS, {"daily_tokens": 10}),
]


def test_put_keeps_what_its_body_leaves_out(site, admin):
    site.users["admin"].roles.add("operator")
    put(admin, "toolsets/inner", tools=["note"])
    for path, saved, sent in SAVED_THEN_SENT:
        put(admin, path, **saved)
        answer = put(admin, path, **sent)
        now = answer if path.startswith("budgets") else admin.get(f"/api/{path}").json
        assert {name: now[name] for name in saved | sent} == saved | sent, path


def test_null_clears_a_field_and_an_empty_object_a_rule_or_a_cap(admin):
    put(admin, "rules/find", **RULE)
    rule = put(admin, "rules/find", approver=None, roles=None, untrusted=None)
    assert [rule[name] for name in RULE] == [None, [], "always", False]
    assert put(admin, "rules/find", name="only a field that is ignored")["consent"] == "always"
    assert admin.put("/api/rules/find").status_code == 422
    put(admin, "rules/find")
    assert admin.get("/api/rules").json["rules"] == []
    put(admin, "budgets/users", **CAPS)
    caps = put(admin, "budgets/users", daily_usd=None)
    assert (caps["daily_usd"], caps["monthly_usd"]) == (None, 50)
    assert set(put(admin, "budgets/users").values()) == {None}
    put(admin, "assistants/desk", name="Desk", roles=["finance"])
    assert put(admin, "assistants/desk")["roles"] == ["finance"]
    assert put(admin, "assistants/desk", name=None)["name"] == "desk"


def test_required_field_can_be_neither_cleared_nor_left_out_of_something_new(admin):
    put(admin, "prompts/style", body="Be brief.")
    for name, body in {"style": {"body": None}, "new": {"description": "No text"}}.items():
        refused = admin.put(f"/api/prompts/{name}", json=body)
        assert (refused.status_code, refused.json["fields"]) == (422, {"body": "This is required."})


@pytest.mark.parametrize(
    ("path", "fields", "shown"),
    [
        ("rules/find", RULE, lambda admin: admin.get("/api/rules/find").json),
        ("budgets/users", CAPS, lambda admin: admin.get("/api/budgets").json["each_user"]),
        (
            "settings",
            {"assistants_only": True, "two_people": False, "chat_retention_days": 9},
            lambda admin: admin.get("/api/settings").json,
        ),
    ],
)
def test_puts_of_different_fields_at_once_all_hold(site, path, fields, shown):
    clients = {name: site.api("admin") for name in fields}
    with ThreadPoolExecutor(len(fields)) as pool:
        list(pool.map(lambda name: put(clients[name], path, **{name: fields[name]}), fields))
    assert fields.items() <= shown(site.api("admin")).items()


def test_retention_that_deletes_at_once_needs_confirm(site, admin):
    add(site.rt.store, entry(days_ago=100))
    put(admin, "settings", ledger_retention_days=365)
    refused = admin.put("/api/settings", json={"ledger_retention_days": 36, "two_people": False})
    assert refused.status_code == 409
    assert "ledger entries older than 36 days" in refused.json["error"]
    kept = admin.get("/api/settings").json
    assert (kept["ledger_retention_days"], kept["two_people"]) == (365, True)
    put(admin, "settings", ledger_retention_days=36, confirm=True)
    assert put(admin, "settings", assistants_only=True)["ledger_retention_days"] == 36


def test_openapi_has_no_default_for_a_client_to_send_in_place_of_a_field(admin):
    document = admin.get("/api/openapi.json").json
    for name in ("Prompt", "Toolset", "Rule", "Assistant", "Automation", "Settings", "Caps"):
        schema = document["components"]["schemas"][f"{name}Body"]
        assert "required" not in schema
        assert not [field for field in schema["properties"].values() if "default" in field]
