from concurrent.futures import ThreadPoolExecutor

import pytest

from envoy_flask.errors import BadInput
from envoy_flask.standalone import accounts
from tests.support.servers import PASSWORD


def test_admin_is_an_operator_and_others_cannot_manage_users(standalone):
    standalone.add_user("clerk", "support", "operator")
    assert standalone.rt.host.load("admin").roles == {"admin", "operator"}
    clerk = standalone.signed_in("clerk")
    assert clerk.get("/users").status_code == 403
    assert clerk.submit("/users/new", name="mine", password=PASSWORD).status_code == 403
    assert clerk.submit("/users/clerk/edit", revision=1, roles="admin").status_code == 403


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

    admin.submit("/users/clerk/edit", revision=1)
    assert program.get("/api/approvals").status_code == 401
    assert standalone.rt.host.load("clerk") is None
    assert "disabled" in standalone.browser().sign_in("clerk").text

    admin.submit("/users/clerk/edit", revision=2, is_active="on", roles="finance support")
    assert not clerk.is_signed_in
    assert standalone.rt.host.load("clerk").roles == {"finance", "support"}


def test_password_set_by_an_admin_signs_its_user_out(standalone):
    standalone.add_user("clerk")
    admin, clerk = standalone.signed_in("admin"), standalone.signed_in("clerk")
    fields = {"revision": 1, "is_active": "on", "password": "set by the admin"}
    admin.submit("/users/clerk/edit", **fields)
    assert not clerk.is_signed_in
    assert clerk.sign_in("clerk", "set by the admin").status_code == 303
    admin.submit("/users/admin/edit", roles="admin", **fields)
    assert admin.is_signed_in


def test_stale_form_does_not_undo_another_admins_edit(standalone):
    standalone.add_user("clerk")
    admin = standalone.signed_in("admin")
    admin.submit("/users/clerk/edit", revision=1)
    stale = admin.submit("/users/clerk/edit", revision=1, is_active="on", roles="finance")
    assert stale.status_code == 409
    assert "now disabled" in stale.text
    assert 'value="finance"' in stale.text
    assert 'name="revision" value="2"' in stale.text
    assert standalone.rt.host.load("clerk") is None


def test_last_admin_cannot_be_removed(standalone):
    admin = standalone.signed_in("admin")
    for fields in [{"roles": "admin"}, {"roles": "support", "is_active": "on"}]:
        response = admin.submit("/users/admin/edit", revision=1, **fields)
        assert (response.status_code, "only admin" in response.text) == (422, True)
    with pytest.raises(BadInput, match="only admin"):
        accounts.remove(standalone.rt.store, "admin")
    assert admin.get("/users").status_code == 200


@pytest.mark.both_databases
def test_admins_who_all_step_down_at_once_leave_one(standalone):
    names = ["admin", *(standalone.add_user(f"admin{n}", "admin").id for n in range(5))]

    def step_down(name):
        accounts.edit(standalone.rt.store, name, 1, roles="", is_active=True, password="")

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
