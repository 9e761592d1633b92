"""The history also holds what admins change outside the catalog."""

import re

from envoy_flask.audit.forgetting import forget
from envoy_flask.db.tables.change import Change
from envoy_flask.db.tables.usage import spender_of
from tests.support.accounting import rows_of
from tests.support.catalog import opened, put, text_of


def history(client):
    return " ".join(re.sub("<[^>]+>", " ", text_of(client.get("/changes"))).split())


def test_settings_caps_and_limits_are_recorded_once_for_their_owner(site, admin):
    for _ in range(2):
        put(admin, "settings", ledger_retention_days=7)
        put(admin, "budgets/users", daily_tokens=0)
        put(admin, "budgets/tools/refund", calls_per_hour=3)
    page = history(admin)
    assert re.search(r"admin changed the settings .*? Ledger retention days \+ 7", page)
    assert re.search(r"admin changed the caps of each user .*? Daily tokens \+ 0", page)
    assert re.search(r"admin changed the hourly limit on refund .*? Calls per hour \+ 3", page)
    assert len(rows_of(site.rt.store, Change)) == 3
    assert "No changes yet" in history(site.signed_in("outsider"))


def test_forgotten_person_leaves_the_history_of_their_caps(site, admin):
    site.api("colleague").get("/api/approvals")
    put(admin, "budgets/users/colleague", daily_usd=2)
    assert "the caps of colleague" in history(admin)
    assert spender_of("colleague") not in history(admin)
    forget(site.rt.chats, "colleague")
    [change] = rows_of(site.rt.store, Change)
    assert change.name == "Forgotten person"
    assert spender_of("colleague") not in str([change.before, change.after])


def test_granting_a_role_and_setting_a_password_are_recorded(standalone):
    admin = standalone.signed_in("admin")
    admin.submit("/users/new", name="Clerk", password="first password", roles="")
    edit = {"roles": "finance", "is_active": "on", "password": "second password"}
    edit |= opened(admin.get("/users/clerk/edit"))
    assert admin.submit("/users/clerk/edit", **edit).status_code == 303
    page = history(admin)
    assert re.search(r"admin changed the user clerk .*? Roles \+ finance Password \+ new", page)
    assert "admin created the user clerk" in page
    assert "second password" not in page
    forget(standalone.rt.chats, "clerk")
    assert "clerk" not in history(admin).lower()
