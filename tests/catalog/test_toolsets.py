import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from envoy_flask import Tool, Toolset, hookimpl
from tests.support.catalog import TOOLS, find, put, text_of
from tests.support.host import calls_of
from tests.support.provider_server import Reply


def test_edit_reaches_a_chat_on_another_worker_at_its_next_step(admin, make_site, provider):
    agent = make_site(*TOOLS).api()
    put(admin, "toolsets/desk", tools=["find"])
    chat = agent.ask(toolset="desk")
    put(admin, "toolsets/desk", description="You take notes.", tools=["note"], include=["basics"])
    agent.send(chat["id"])
    agent.wait(chat["id"])
    assert provider.requests[0].tool_names == ["find"]
    assert set(provider.requests[1].tool_names) == {"note", "current_time", "calculate"}
    assert "You take notes." in provider.requests[1].system


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "toolsets/desk", {"tools": ["find"]}),
        ("PUT", "toolsets/desk", {"tools": ["refund"], "roles": ["finance"]}),
        ("PUT", "rules/refund", {"roles": ["finance"]}),
        ("DELETE", "toolsets/desk", None),
    ],
)
def test_waiting_call_that_lost_its_tool_is_denied(site, admin, provider, method, path, body):
    agent = site.api()
    put(admin, "toolsets/desk", tools=["refund"])
    provider.script(Reply(calls=[("refund", {"amount": 5})]))
    chat = agent.ask(toolset="desk")
    assert admin.open(method, f"/api/{path}", json=body).status_code == 200
    agent.decide(calls_of(chat)[0]["id"])
    assert calls_of(agent.wait(chat["id"], "idle"))[0]["status"] == "denied"
    assert agent.get(f"/chats/{chat['id']}").status_code == 200


def test_rule_binds_every_toolset_of_one_owner(site, admin, provider):
    put(admin, "toolsets/other", tools=["find"])
    put(admin, "rules/find", consent="always")

    def status(user, toolset):
        provider.reset()
        provider.script(Reply(calls=[("find", {"order_id": 1})]))
        return calls_of(site.api(user).ask(toolset=toolset))[0]["status"]

    assert [status("agent", "test"), status("agent", "other")] == ["pending", "pending"]
    assert status("outsider", "test") == "ok"
    put(admin, "rules/find")
    assert status("agent", "test") == "ok"
    assert admin.get("/api/rules").json == {"rules": []}


def test_approver_in_a_rule_sends_the_call_to_that_role(site, admin, provider):
    put(admin, "rules/note", approver="finance")
    provider.script(Reply(calls=[("note", {})]))
    chat = site.api().ask()
    call_id = calls_of(chat)[0]["id"]
    assert site.api().decide(call_id).status_code == 403
    assert site.api("treasurer").decide(call_id).status_code == 200
    assert calls_of(site.api().wait(chat["id"], "idle"))[0]["status"] == "ok"


def test_bad_definitions_are_refused_with_the_cause(admin):
    put(admin, "toolsets/a", include=["basics"])
    put(admin, "toolsets/b", include=["a"])
    for path, body, cause in [
        ("toolsets/a", {"include": ["b"]}, "a → b → a"),
        ("toolsets/basics", {"include": ["b"]}, "basics → b → a → basics"),
        ("toolsets/c", {"include": ["c"]}, "c → c"),
        ("toolsets/c", {"include": ["nope"]}, "no toolset 'nope'"),
        ("toolsets/c", {"tools": ["refnd"]}, "no tool 'refnd'. Did you mean 'refund'?"),
        ("toolsets/c", {"tools": "find"}, "tools"),
        ("toolsets/c", {"role": ["admin"]}, "role"),
        ("toolsets/c d", {}, "A key is"),
        ("rules/refund", {"consent": "never"}, "only tighten"),
        ("rules/refund", {"public": True}, "public"),
        ("rules/refund", {"roles": [" "]}, "empty"),
        ("rules/nope", {"consent": "always"}, "no tool 'nope'"),
    ]:
        response = admin.put(f"/api/{path}", json=body)
        assert (response.status_code, cause in response.json["error"]) == (422, True), response.text
    assert admin.get("/api/toolsets/a").json["revision"] == 2


def test_two_admins_cannot_close_a_cycle_together(site):
    api, together = site.api("admin"), threading.Barrier(2)

    def include(key, other):
        together.wait()
        return api.put(f"/api/toolsets/{key}", json={"include": [other]}).status_code

    for attempt in range(5):
        keys = [f"a{attempt}", f"b{attempt}"]
        for key in keys:
            put(api, f"toolsets/{key}")
        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(include, keys, reversed(keys))) == [200, 422]


def test_put_with_an_old_revision_is_a_conflict(admin):
    read = put(admin, "toolsets/desk", tools=["find"])
    put(admin, "toolsets/unrelated")
    put(admin, "toolsets/desk", **read | {"tools": ["note"]})
    assert admin.put("/api/toolsets/desk", json=read | {"tools": []}).status_code == 409


def test_toolset_limited_to_roles_is_not_offered_to_others(site, admin):
    put(admin, "toolsets/money", roles=["finance"])
    for user, status in [("agent", 403), ("treasurer", 201), ("outsider", 422)]:
        assert site.api(user).post("/api/chats", json={"toolset": "money"}).status_code == status
    assert "money" not in [each.key for each in site.rt.catalog.toolsets_for(site.person("agent"))]


def test_override_holds_for_one_owner_until_it_is_reset(site, admin):
    assert put(admin, "toolsets/basics", tools=["find"])["overridden"]
    assert "calculate" in site.api("outsider").get("/api/toolsets/basics").json["resolved"]
    assert "calculate" in admin.get("/toolsets/basics/remove").text
    assert admin.post("/toolsets/basics/remove", data={"seen": 0}).status_code == 409
    assert admin.post("/toolsets/basics/remove", data={"seen": 1}).status_code == 302
    assert admin.get("/api/toolsets/basics").json["resolved"] == ["current_time", "calculate"]
    assert admin.delete("/api/toolsets/basics").status_code == 409


def test_reset_that_would_close_a_cycle_is_refused(make_site):
    admin = make_site(toolsets=[Toolset("outer", include=["basics"])]).api("admin")
    put(admin, "toolsets/outer", include=[])
    put(admin, "toolsets/basics", include=["outer"])
    assert "outer → basics → outer" in admin.delete("/api/toolsets/outer").json["error"]


def test_cycle_that_an_upgrade_closes_gives_no_tools_and_is_shown(make_site):
    before = make_site(*TOOLS, toolsets=[Toolset("crm")])
    put(before.api("admin"), "toolsets/mine", tools=["find"], include=["crm"])
    upgraded = make_site(*TOOLS, toolsets=[Toolset("crm", include=["mine"])])
    assert upgraded.rt.catalog.toolbox("north", "mine").tools == {}
    for path in ("/toolsets", "/toolsets/mine"):
        assert "mine → crm → mine" in upgraded.signed_in("admin").get(path).text


def test_tool_of_an_uninstalled_plugin_stays_listed_and_returns(admin, make_site):
    put(admin, "toolsets/desk", tools=["calculate", "find"], include=["basics"])
    without = make_site(*TOOLS, config={"ENVOY_PLUGINS": ["none"]}).api("admin")
    kept = put(without, "toolsets/desk", tools=["calculate", "note"], include=["basics"])
    assert (kept["missing"], kept["resolved"]) == (["calculate"], ["note"])
    assert "It returns with its plugin" in without.get("/toolsets/desk").text
    assert admin.get("/api/toolsets/desk").json["resolved"] == ["calculate", "note", "current_time"]


def test_deleting_says_what_uses_the_toolset(site, admin):
    put(admin, "toolsets/desk")
    put(admin, "toolsets/outer", include=["desk"])
    put(admin, "assistants/helper", name="Helper", toolset="desk")
    site.api().new_chat(toolset="desk")
    page = text_of(admin.get("/toolsets/desk/remove"))
    assert all(user in page for user in (">outer</a>", ">Helper</a>", "1 chat started"))
    refusal = admin.delete("/api/toolsets/desk").json["error"]
    assert "the toolset 'outer' and the assistant 'helper'" in refusal
    for path in ("toolsets/outer", "assistants/helper", "toolsets/desk"):
        assert admin.delete(f"/api/{path}").status_code == 200


def test_toolbox_waits_for_tools_that_are_still_being_discovered(admin, make_site):
    put(admin, "toolsets/inner", tools=["find"])
    put(admin, "toolsets/outer", include=["inner"])
    found, notify = [], []

    class Slow:
        @hookimpl
        def envoy_tools(self, changed):
            notify.append(changed)
            return found

        @hookimpl
        def envoy_wait(self, names):
            if "find" in names and not found:
                found.append(find)
                notify[0]()

    fresh = make_site()
    fresh.rt.registry.add("slow", Slow())
    assert list(fresh.rt.catalog.toolbox("north", "outer").tools) == ["find"]


def test_resolving_takes_as_few_queries_for_500_tools_as_for_5(make_site):
    many = [Tool.from_schema(f"t{n}", "A tool.", {"type": "object"}) for n in range(500)]
    site = make_site(*many)
    admin, queries = site.api("admin"), []
    put(admin, "toolsets/few", tools=[each.name for each in many[:5]])
    put(admin, "toolsets/all", include=["few", "test"])
    me = threading.get_ident()

    @event.listens_for(site.rt.store.engine, "before_cursor_execute")
    def count(connection, cursor, statement, *_):
        if threading.get_ident() == me and statement.startswith("SELECT"):
            queries.append(statement)

    sizes = [len(site.rt.catalog.toolbox("north", key).tools) for key in ("few", "all")]
    assert (sizes, len(queries)) == ([5, 500], 2)


def test_put_that_leaves_a_field_out_neither_empties_a_toolset_nor_opens_it(admin):
    declared = admin.get("/api/toolsets/basics").json
    limited = put(admin, "toolsets/basics", roles=["finance"])
    assert limited["resolved"] == declared["resolved"]
    assert limited["description"] == declared["description"]
    narrowed = put(admin, "toolsets/basics", include=["test"])
    assert (narrowed["tools"], narrowed["roles"]) == (["current_time", "calculate"], ["finance"])
    assert put(admin, "toolsets/basics", tools=["find"], include=[])["resolved"] == ["find"]
    assert put(admin, "toolsets/basics", roles=[])["roles"] == []
