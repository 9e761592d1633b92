import re

from tests.support.accounting import add, ask_to_pay, entry, pay_back
from tests.support.catalog import submit
from tests.support.host import calls_of

ADMINS_PAGES = [
    "/overview",
    "/ledger",
    "/ledger.csv",
    "/ledger.jsonl",
    "/settings",
    "/budgets/tools",
]
ADMINS_API = ["/api/ledger", "/api/overview", "/api/settings", "/api/budgets"]
OPERATORS_PAGES = ["/prices", "/prices/edit", "/webhooks", "/budgets/owners"]


def test_each_page_opens_for_its_role_alone(site):
    clients = {name: site.api(name) for name in ("agent", "admin", "operator")}
    for role, paths in {"admin": ADMINS_PAGES + ADMINS_API, "operator": OPERATORS_PAGES}.items():
        for path in paths:
            answers = {name: client.get(path).status_code for name, client in clients.items()}
            assert answers == dict.fromkeys(clients, 403) | {role: 200}, path
    assert clients["operator"].get("/budgets").location.endswith("/budgets/owners")


def test_settings_take_effect_for_their_owner_alone(make_site, provider):
    site = make_site(pay_back)
    admin = site.signed_in("admin")
    assert submit(admin, "/settings", {"approval_expiry_minutes": "90"}).status_code == 303
    chat_id, _ = ask_to_pay(site, provider)
    assert calls_of(site.api().chat(chat_id))[0]["expires_at"]
    submit(admin, "/settings", {"assistants_only": "on"})
    assert site.api().post("/api/chats", json={}).status_code == 403
    assert not site.api("outsider").get("/api/settings").json["assistants_only"]


def test_mistake_saves_nothing_and_loses_nothing(site):
    admin = site.signed_in("admin")
    typed = {"chat_retention_days": "0", "ledger_retention_days": "365", "assistants_only": "on"}
    page = submit(admin, "/settings", typed)
    assert page.status_code == 422
    assert "Enter 1 or more." in page.text
    assert 'value="365"' in page.text
    assert " checked" in page.text
    assert admin.get("/api/settings").json["ledger_retention_days"] is None


def test_retention_that_deletes_something_at_once_has_to_be_confirmed(site):
    add(site.rt.store, entry(days_ago=100))
    admin = site.signed_in("admin")
    assert submit(admin, "/settings", {"ledger_retention_days": "365"}).status_code == 303
    page = submit(admin, "/settings", {"ledger_retention_days": "36"})
    assert page.status_code == 409
    assert admin.get("/api/settings").json["ledger_retention_days"] == 365
    confirmed = {"confirmed": re.search(r'value="([^"]+)" id="confirmed"', page.text)[1]}
    assert submit(admin, "/settings", {"ledger_retention_days": "3"} | confirmed).status_code == 409
    submit(admin, "/settings", {"ledger_retention_days": "36"} | confirmed)
    assert admin.get("/api/settings").json["ledger_retention_days"] == 36
