from concurrent.futures import ThreadPoolExecutor

import pytest

from envoy_flask.errors import BadInput
from envoy_flask.standalone import accounts
from tests.support.catalog import EditorForm, opened
from tests.support.servers import PASSWORD


def edit(admin, name, **fields):
    path = f"/users/{name}/edit"
    return admin.submit(path, **opened(admin.get(path)), **fields)


def test_admin_is_an_operator_and_others_cannot_manage_users(standalone):
    standalone.add_user("clerk", "support", "operator")
    assert standalone.rt.host.load("admin").roles == {"admin", "operator"}
    clerk = standalone.signed_in("clerk")
    assert clerk.get("/users").status_code == 403
    assert clerk.submit("/users/new", name="mine", password=PASSWORD).status_code == 403
    assert clerk.submit("/users/clerk/edit", roles="admin").status_code == 403


def test_faulty_form_comes_back_filled_in(standalone):
    admin = standalone.signed_in("admin")
    for fields, fault in [
        ({"name": "ADMIN"}, "called ADMIN already"),
        ({"name": "ａｄｍｉｎ"}, "already"),
        ({"name": ""}, "A name begins"),
        ({"name": "a/b"}, "A name begins"),
        ({"name": "admin\u200b"}, "A name begins"),
        ({"roles": "Admin"}, "lower case"),
        ({"password": "short"}, "needs from 8"),
    ]:
        sent = {"name": "clerk", "roles": "support", "password": PASSWORD} | fields
        response = admin.submit("/users/new", **sent)
        assert (response.status_code, fault in response.text) == (422, True), fields
        assert f'value="{sent["roles"]}"' in response.text
    assert len(accounts.everyone(standalone.rt.store)) == 1


def test_names_in_any_script_can_sign_in_and_be_edited(standalone):
    admin = standalone.signed_in("admin")
    for name in ["सहायक", "Büro 2", "desk+1@example.com", "new"]:
        assert admin.submit("/users/new", name=name, password=PASSWORD).status_code == 303
        assert standalone.signed_in(name).is_signed_in
        assert name in admin.get(f"/users/{name}/edit").text


def test_disabling_ends_sessions_for_good_and_stops_tokens(standalone):
    standalone.add_user("clerk")
    admin, clerk = standalone.signed_in("admin"), standalone.signed_in("clerk")
    token = standalone.run("tokens", "create", "Clerk").stdout.strip()
    program = standalone.browser(Authorization=f"Bearer {token}")
    assert program.get("/api/approvals").status_code == 200

    edit(admin, "clerk")
    assert program.get("/api/approvals").status_code == 401
    assert standalone.rt.host.load("clerk") is None
    assert "disabled" in standalone.browser().sign_in("clerk").text

    edit(admin, "clerk", is_active="on", roles="finance support")
    assert not clerk.is_signed_in
    assert standalone.rt.host.load("clerk").roles == {"finance", "support"}


def test_password_set_by_an_admin_signs_its_user_out(standalone):
    standalone.add_user("clerk")
    admin, clerk = standalone.signed_in("admin"), standalone.signed_in("clerk")
    fields = {"is_active": "on", "password": "set by the admin"}
    edit(admin, "clerk", **fields)
    assert not clerk.is_signed_in
    assert clerk.sign_in("clerk", "set by the admin").status_code == 303
    edit(admin, "admin", roles="admin", **fields)
    assert admin.is_signed_in


def test_old_form_gives_no_removed_role_back(standalone):
    standalone.add_user("clerk", "finance", "support")
    admin, path = standalone.signed_in("admin"), "/users/clerk/edit"
    old = EditorForm(admin.get(path))
    edit(admin, "clerk", is_active="on", roles="support")
    assert admin.post(path, data=old.filled(email="clerk@example.com", once="a")).status_code == 303
    clerk = standalone.rt.host.load("clerk")
    assert (clerk.roles, clerk.email) == ({"support"}, "clerk@example.com")

    edit(admin, "clerk", roles="support")
    refused = admin.post(path, data=old.filled(roles="legal", once="b"))
    assert refused.status_code == 409
    assert "Theirs: support" in refused.text
    assert "Yours: legal" in refused.text
    assert admin.post(path, data=EditorForm(refused).fields).status_code == 303
    account = accounts.get(standalone.rt.store, "clerk")
    assert (account.roles, account.is_active) == (["legal"], False)


def test_edit_raises_the_revision_that_open_pages_watch(standalone):
    clerk = standalone.add_user("clerk", "finance")
    edit(standalone.signed_in("admin"), "clerk", is_active="on", roles="")
    assert accounts.get(standalone.rt.store, "clerk").revision > clerk.revision


def test_last_admin_cannot_be_removed(standalone):
    admin = standalone.signed_in("admin")
    for fields in [{"roles": "admin"}, {"roles": "support", "is_active": "on"}]:
        response = edit(admin, "admin", **fields)
        assert (response.status_code, "only admin" in response.text) == (422, True)
    with pytest.raises(BadInput, match="only admin"):
        accounts.remove(standalone.rt.store, "admin")
    assert admin.get("/users").status_code == 200


def test_admins_who_all_step_down_at_once_leave_one(standalone):
    names = ["admin", *(standalone.add_user(f"admin{n}", "admin").id for n in range(5))]

    def step_down(name):
        accounts.edit(
            standalone.rt.store,
            name,
            {"roles": ["admin"], "active": True},
            roles="",
            is_active=True,
            password="",
        )

    with ThreadPoolExecutor(6) as pool:
        outcomes = [pool.submit(step_down, name) for name in names]
    assert sum(isinstance(each.exception(), BadInput) for each in outcomes) == 1
    assert sum(bool(each.roles) for each in accounts.everyone(standalone.rt.store)) == 1


def test_next_holder_of_a_removed_name_gets_no_session_or_token(standalone):
    standalone.add_user("clerk")
    browser = standalone.signed_in("clerk")
    token = standalone.run("tokens", "create", "clerk").stdout.strip()
    accounts.remove(standalone.rt.store, "Clerk")
    standalone.add_user("clerk")
    assert not browser.is_signed_in
    program = standalone.browser(Authorization=f"Bearer {token}")
    assert program.get("/api/approvals").status_code == 401


def test_token_cannot_manage_accounts(standalone):
    token = standalone.run("tokens", "create", "admin").stdout.strip()
    program = standalone.browser(Authorization=f"Bearer {token}")
    new = {"password": "a new password", "again": "a new password", "current": PASSWORD}
    for path in ["/password", "/users/new", "/users/admin/edit"]:
        assert program.post(path, data=new | {"name": "second"}).status_code == 403
    assert standalone.signed_in("admin").is_signed_in


def test_refused_form_asks_for_the_new_password_again(standalone):
    standalone.add_user("clerk", "support")
    admin = standalone.signed_in("admin")
    for password, invalid in [("", {"roles"}), ("a new password", {"roles", "password"})]:
        refused = edit(admin, "clerk", is_active="on", roles="Admin", password=password)
        assert EditorForm(refused).invalid == invalid
