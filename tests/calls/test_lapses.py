"""Access that ends takes with it what it had set going."""

import threading

import pytest
from flask import request
from sqlalchemy import select, update

from envoy_flask.calls import direct
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.grant import Grant
from envoy_flask.db.tables.token import Token
from envoy_flask.standalone import accounts
from tests.support.agents import agent_of, request_of
from tests.support.catalog import opened, put
from tests.support.desk import asks_for
from tests.support.host import ApiClient, calls_of
from tests.support.servers import PASSWORD
from tests.support.shop import at_rest, make_call, outcome, refund
from tests.support.waiting import until


@pytest.fixture
def site(make_site, shop):
    return make_site(shop.refund())


def give(site, *calls):
    for call in calls or [make_call(site.api(), refund(600))]:
        assert site.api("treasurer").decide(call["id"], grant={"seconds": 3600}).status_code == 200
        at_rest(site.api(), call)


def endings(site):
    with site.rt.store.read() as session:
        return session.scalars(select(Grant.ended)).all()


@pytest.mark.parametrize("can_decide", [None, lambda user, call: False])
@pytest.mark.parametrize("noticed", ["at_a_request", "in_the_background"])
def test_grant_stays_ended_though_no_call_came_while_the_role_was_lost(
    make_site, shop, noticed, can_decide
):
    site = make_site(shop.refund(), can_decide=can_decide)
    site.users["treasurer"].roles = set()
    site.api("treasurer").get("/api/approvals")
    site.users["treasurer"].roles = {"finance"}
    give(site)
    site.users["treasurer"].roles = set()
    if noticed == "at_a_request":
        site.api("treasurer").get("/api/approvals")
    else:
        until(lambda: endings(site) == ["role_lost"])
    site.users["treasurer"].roles = {"finance"}
    assert outcome(site.api(), refund(600, order=2))["status"] == "pending"


def test_grant_of_an_approver_whom_the_host_names_needs_no_role(make_site, shop):
    site = make_site(shop.refund(), can_decide=lambda user, call: user.id == "treasurer")
    site.users["treasurer"].roles = set()
    give(site)
    assert outcome(site.api(), refund(600, order=2))["status"] == "ok"


@pytest.mark.parametrize(("roles", "is_active"), [("legal", True), ("finance legal", False)])
def test_editing_an_account_ends_its_grants_at_once(standalone, roles, is_active):
    account, now = standalone.add_user("fin", "finance", "legal"), utc_now()
    names = dict.fromkeys(("tool", "plugin", "user_id", "user_name", "giver_name"), "x")
    times = {"created_at": now, "ends_at": now.replace(year=now.year + 4)}
    with standalone.rt.store.write() as session:
        session.add(
            Grant(owner="default", giver_id="fin", roles=["finance", "legal"], **names, **times)
        )
    accounts.edit(
        standalone.rt.store,
        "fin",
        accounts.form_fields(account),
        roles=roles,
        is_active=is_active,
        password="",
    )
    assert endings(standalone) == ["role_lost"]


def test_revoking_says_whether_another_grant_still_covers_the_calls(site):
    give(site, *(make_call(site.api(), refund(600, order)) for order in range(3)))
    api, page = site.api("treasurer"), site.signed_in("treasurer")
    first, *others = (grant["id"] for grant in api.get("/api/grants").json["grants"])
    assert api.delete(f"/api/grants/{first}").json["others_active"] == 2
    said = [page.post(f"/approvals/grants/{each}/revoke", follow_redirects=True) for each in others]
    assert ["ask again" in each.text for each in said] == [False, True]
    assert "1 other standing approval still lets" in said[0].text


@pytest.mark.parametrize("holder", [agent_of, lambda site: site.api()], ids=["agent", "person"])
@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_waiting_calls_of_an_ended_token_are_denied_with_that_cause(site, end, holder):
    call, treasurer = make_call(holder(site), refund(600)), site.api("treasurer")
    with site.rt.store.read() as session:
        token_id = session.scalar(select(Token.id).filter_by(user_id="agent"))
    other = make_call(site.api(), refund(700))
    if end == "revoked":
        site.signed_in().post(f"/tokens/{token_id}/revoke")
    else:
        with site.rt.store.write() as session:
            session.execute(update(Token).filter_by(id=token_id).values(expires_at=utc_now()))
        until(lambda: at_rest(treasurer, call)["status"] != "pending")
    assert [each["id"] for each in treasurer.get("/api/approvals").json["calls"]] == [other["id"]]
    denied = at_rest(site.api(), call)
    assert (denied["status"], end in denied["result"]["error"]) == ("denied", True)


def ask_over_mcp(agent, door, name):
    if door == "mcp_batch":
        return agent.post("/mcp/test", json=[request_of(name, {}, id) for id in range(3)])
    if door == "mcp_stream":
        body = request_of(name, {}, _meta={"progressToken": 1})
        return agent.post("/mcp/test", json=body, headers={"Accept": "text/event-stream"})
    return agent.post("/mcp/test", json=request_of(name, {}))


@pytest.mark.parametrize("first_read", ["running", "ok"])
@pytest.mark.parametrize("door", ["api", "mcp", "mcp_batch", "mcp_stream"])
def test_wait_does_not_answer_a_user_who_was_disabled_meanwhile(
    make_site, desk, monkeypatch, door, first_read
):
    """The call may end after the wait first reads its status, or just before."""
    site = make_site(desk.slow())
    agent, status_of = agent_of(site, trusted=True), direct.status_of

    def read_while_the_user_is_disabled(*call):
        monkeypatch.setattr(direct, "status_of", status_of)
        until(lambda: ("slow", call[-1]) in desk.runs)
        site.users["agent"].is_active = False
        desk.release.set()
        until(lambda: status_of(*call) == "ok")
        return first_read

    monkeypatch.setattr(direct, "status_of", read_while_the_user_is_disabled)
    if door == "api":
        answer = agent.get(f"/api/calls/{make_call(agent, ('slow', {}))['id']}?wait=60")
    else:
        answer = ask_over_mcp(agent, door, "slow")
    assert answer.status_code == (200 if door == "mcp_stream" else 401)
    assert "Your access ended" in answer.text
    assert '"result"' not in answer.text


@pytest.mark.parametrize("door", ["mcp", "mcp_batch", "mcp_stream"])
def test_hosts_hook_runs_once_more_before_the_answer_and_sees_the_same_body(make_site, desk, door):
    site, bodies, ours = make_site(desk.slow()), [], threading.current_thread()
    desk.release.set()

    @site.app.before_request
    def note_the_body():
        # Another thread checks every few seconds, for as long as a request waits.
        if request.is_json and threading.current_thread() is ours:
            bodies.append(request.get_json())

    assert '"result"' in ask_over_mcp(agent_of(site, trusted=True), door, "slow").text
    assert bodies == [bodies[0]] * 2


def test_automation_stops_once_its_person_is_no_admin(site, provider, shop):
    admin = site.api("admin")
    put(admin, "assistants/helper", toolset="test")
    put(admin, "automations/tickets", assistant="helper", message="Help.")
    provider.script(asks_for(refund(600)))
    chat_id = admin.post("/api/automations/tickets/runs", json={}).json["chat_id"]
    (call,) = calls_of(admin.wait(chat_id))
    site.users["admin"].roles, site.users["colleague"].roles = set(), {"admin"}
    site.api("treasurer").decide(call["id"])
    if at_rest(admin, call)["status"] == "pending":
        admin.decide(call["id"])
    assert (at_rest(admin, call)["status"], shop.paid) == ("denied", [])
    refused = site.api("colleague").post("/api/automations/tickets/runs", json={})
    assert "no longer an admin" in refused.json["error"]


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("way", ["command", "admin", "own"])
def test_new_password_revokes_tokens_unless_they_are_kept(standalone, way, keeps):
    standalone.add_user("clerk")
    new = "a fresh start"
    secret = standalone.run("tokens", "create", "clerk").stdout.strip()
    form = {"password": new} | ({"keep_tokens": "on"} if keeps else {})
    if way == "command":
        flags = ["--password-stdin", *["--keep-tokens"] * keeps]
        standalone.run("users", "password", "clerk", *flags, input=new)
    elif way == "admin":
        admin = standalone.signed_in("admin")
        admin.submit(
            "/users/clerk/edit", is_active="on", **opened(admin.get("/users/clerk/edit")), **form
        )
    else:
        standalone.signed_in("clerk").submit("/password", current=PASSWORD, again=new, **form)
    assert standalone.browser().sign_in("clerk", new).status_code == 303
    program = ApiClient(standalone, {"Authorization": f"Bearer {secret}"})
    assert program.get("/api/approvals").status_code == (200 if keeps else 401)


def test_host_revokes_one_users_tokens(site):
    api, treasurer = site.api(), site.api("treasurer")
    call = at_rest(api, make_call(api, refund(600)))
    site.envoy.revoke_tokens(site.users["agent"])
    assert api.get("/api/approvals").status_code == 401
    assert treasurer.get(f"/api/calls/{call['id']}").json["status"] == "denied"
