"""Every route, asked by one tenant's admin for another tenant's things.

A new route fails `test_every_route_has_a_case` until it is named in one of the lists below.
"""

import base64
from dataclasses import dataclass
from datetime import timedelta

import pytest
from sqlalchemy import select

from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.base import Base, utc_now
from envoy_flask.db.tables.feedback import Excerpt, Feedback, SharedMessage
from envoy_flask.db.tables.grant import Grant
from envoy_flask.db.tables.token import Token
from envoy_flask.db.tables.usage import spender_of
from tests.support.agents import agent_of
from tests.support.catalog import put
from tests.support.chat_page import TOOLS
from tests.support.host import User, calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until

PRIVATE = "northern-business"

endpoints = str.split

# They name one of the other tenant's things, which must seem not to exist.
NOT_FOUND = endpoints("""
    api_ledger.note ledger.note ledger.decline
    api_calls.decide api_calls.decide_all api_calls.report api_calls.resolve api_catalog.get_prompt
    api_catalog.get_toolset api_catalog.get_assistant api_catalog.delete_toolset
    api_catalog.delete_assistant api_budgets.cap_user api_chats.show api_chats.change
    api_chats.delete api_chats.send api_chats.retry api_chats.stop api_events.follow socket.live
    files.download approvals.show approvals.decide approvals.decide_all call_editor.in_chat
    call_editor.in_inbox assistants.edit assistants.delete budgets.one_person cards.decide
    cards.decide_all cards.resolve cards.output chat_menu.rename chat_menu.delete
    chat_menu.delete_turn chat_menu.show_briefing chat_menu.export_markdown chat_menu.export_json
    chats.show chats.frame chats.send chats.switch_model chats.stop chats.retry ledger.call
    ledger.resolve tokens.revoke toolsets.edit toolsets.remove prompts.show prompts.edit
    prompts.rename prompts.restore prompts.archive prompts.unarchive
    api_automations.show api_automations.delete api_automations.run api_automations.runs
    api_calls.show api_calls.file api_chats.delete_turn api_grants.revoke api_sharing.readers
    api_sharing.share api_sharing.unshare api_sharing.show api_sharing.copy approvals.resolve
    approvals.revoke_grant automations.show automations.edit automations.run automations.pause
    automations.stop api_automations.stop
    automations.resume automations.delete shared.readers shared.share shared.show shared.file
    shared.frame shared.output shared.copy
    api_calls.detach cards.detach
    rating.form rating.rate rating.take_back api_feedback.rate api_feedback.take_back
    api_feedback.show review.show
    tokens.show api_calls.answer api_chats.answer_again chats.again
    cards.answer_question cards.connect cards.table shared.table api_credentials.connect
    api_credentials.remove connections.show connections.connect connections.callback
    rules.edit rules.enforce rules.tool api_catalog.get_rule api_catalog.delete_rule
    api_cases.show api_cases.delete cases.edit cases.delete
    api_evals.show api_evals.stop trying.progress
    api_calls.undo undoing.undo undoing.undone
""")

# They start a chat from the other tenant's toolset, prompt or assistant.
UNKNOWN_CHOICE = ["api_chats.create", "chats.start", "panel.start", "api_calls.create"]
UNKNOWN_CHOICE += ["api_evals.start", "api_evals.estimate"]

# They read or write the asker's own tenant.
OWN = endpoints("""
    api_budgets.show api_budgets.cap_each_user api_budgets.limit_tool api_calls.waiting
    api_chats.index api_ledger.entries api_ledger.figures api_catalog.list_prompts
    api_catalog.list_toolsets api_catalog.list_rules api_catalog.list_assistants
    api_catalog.put_prompt api_catalog.put_toolset api_catalog.put_rule
    api_catalog.put_assistant api_preferences.show api_preferences.save approvals.index
    approvals.selection review.index review.calls api_feedback.index
    api_cases.index api_cases.put cases.index cases.new
    assistants.index assistants.new assistants.visitors_preview budgets.index budgets.each_user
    budgets.tools budgets.limit_tool changes.index chat_list.index chats.home ledger.index
    ledger.csv ledger.jsonl overview.index panel.welcome preferences.index preferences.save
    prompts.index prompts.new sidebar.parts tokens.index tokens.create toolsets.index toolsets.new
    rules.index rules.new rules.draft rules.delete api_catalog.trial_of_rule
    pause.index pause.begin pause.end api_pause.show api_pause.pause api_pause.resume
    toolsets.preview api_automations.index api_automations.put api_grants.index
    api_ledger.calls api_sharing.index approvals.grants automations.index automations.new
    ledger.entries ledger.calls_csv ledger.calls_jsonl notifications.index notifications.save
    shared.index api_credentials.index connections.index connections.remove sidebar.whose_session
""")

# Posted to, they save under that name in the asker's own tenant, as a PUT does.
EDITORS = [
    "envoy.automations.edit",
    "envoy.assistants.edit",
    "envoy.cases.edit",
    "envoy.prompts.edit",
    "envoy.toolsets.edit",
    "envoy.rules.edit",
]
ANSWERED = {200, 201, 302, 303, 409, 422}

# They run the whole installation, and are closed to a tenant's admin.
OPERATORS = endpoints("""
    api_budgets.cap_owner budgets.owners budgets.one_owner plugins.index plugins.switch
    plugins.settle prices.index prices.edit prices.save prices.remove providers.index
    providers.choose_default providers.new providers.show providers.delete providers.list_models
    providers.enable providers.add_model providers.model webhooks.index webhooks.add webhooks.show
    webhooks.save webhooks.replace_secret webhooks.send_test webhooks.retry webhooks.delete
    plugins.accept webhooks.add_channel webhooks.test_email webhooks.retry_email
    installation.changes
""")

# They hold nothing of any tenant's, or only what it has made public.
OPEN = ["static", "openapi.document", "probes.health", "probes.prometheus", "public.welcome"]

DISCOVERY = endpoints("""
    oauth_discovery.resource oauth_discovery.server oauth_discovery.server_under_a_path
    oauth_discovery.keys
""")

# They read no session, and go by what a client sends. See test_connecting.py.
FOR_CLIENTS = ["oauth.token", "oauth.register"]

# The assistant is not public here.
CLOSED = ["public.start"]

NOT_IN_THE_FIXTURE = endpoints("""
    call_editor.in_chat api_calls.file cards.table cards.connect shared.table connections.show
    connections.callback rules.tool undoing.undone
""")

FOR_AGENTS = ["api_calls.create", "api_calls.show", "api_calls.file", "mcp.serve"]

CASES = [
    *((endpoint, {404}) for endpoint in NOT_FOUND + CLOSED),
    *((endpoint, {422}) for endpoint in UNKNOWN_CHOICE),
    *((endpoint, {403}) for endpoint in [*OPERATORS, "mcp.serve"]),
    *((endpoint, {200, 404}) for endpoint in OPEN),
    *((endpoint, {200, 404}) for endpoint in DISCOVERY),
    *((endpoint, {400}) for endpoint in FOR_CLIENTS),
    ("oauth.authorize", {422}),
    *((endpoint, ANSWERED) for endpoint in OWN),
    # It holds the asker's own sidebar, and needs a real server.
    ("socket.sidebar", None),
]


@dataclass
class North:
    """One tenant's things, by the names that routes give them."""

    names: dict[str, object]

    def request(self, rule, method):
        values = {name: self.names[name] for name in rule.arguments} | (rule.defaults or {})
        path = rule.build(values)[1].removeprefix("/assistant")
        endpoint, call = rule.endpoint.removeprefix("envoy."), self.names["call_id"]
        options = {"query_string": self.query(endpoint)}
        if rule.websocket:
            options["headers"] = {"Connection": "Upgrade", "Upgrade": "websocket"}
        if method != "GET" and path.startswith("/api/"):
            options["json"] = self.body(endpoint)
        elif method != "GET":
            options["data"] = self.query(endpoint) | {
                "decision": "approve",
                "revision": 0,
                "call": call,
                f"revision-{call}": 0,
                "happened": "yes",
                "text": "Hello",
                "title": "Mine",
                "model": "anthropic:claude-sonnet-5-6",
                "key": "southern",
                "name": "Southern",
                "body": "Be brief.",
                "tool": "refund",
                "calls_per_hour": 3,
                "toolset": self.names["key"],
                "viewer": "user:treasurer",
                "opened": "{}",
            }
        return path, options

    def query(self, endpoint):
        if endpoint == "budgets.one_person":
            return {"key": self.names["spender"]}
        if endpoint in ("sidebar.parts", "panel.welcome"):
            return {"chat": self.names["chat_id"], "assistant": self.names["key"]}
        return {"prompt": self.names["name"]} if endpoint == "panel.start" else {}

    def body(self, endpoint):
        return {
            "api_calls.decide": {"decision": "approve"},
            "api_calls.decide_all": {"decision": "approve", "calls": {self.names["call_id"]: 0}},
            "api_calls.create": {"toolset": self.names["key"], "tool": "refund"},
            "api_feedback.rate": {"rating": "up"},
            "api_calls.answer": {"values": {}},
            "api_credentials.connect": {"value": "a-token"},
            "api_calls.report": {"result": 1},
            "api_ledger.note": {"note": "A mistake."},
            "api_calls.resolve": {"happened": True},
            "api_catalog.put_prompt": {"body": "Be brief."},
            "api_catalog.put_assistant": {"name": "Southern"},
            "api_catalog.trial_of_rule": {"tools": ["refund"], "deny": True},
            "api_chats.create": {"assistant": self.names["key"]},
            "api_evals.start": {"assistant": self.names["key"]},
            "api_evals.estimate": {"assistant": self.names["key"]},
            "api_chats.change": {"title": "Mine"},
            "api_chats.send": {"text": "Hello"},
        }.get(endpoint, {})


@pytest.fixture
def site(make_site):
    return make_site(*TOOLS)


@pytest.fixture
def north(site, provider):
    admin, agent = site.api("admin"), site.api("agent")
    put(admin, "prompts/north-name", body=PRIVATE, description=PRIVATE)
    put(admin, "toolsets/north-key", description=PRIVATE, include=["test"])
    put(admin, "assistants/north-key", name=PRIVATE, toolset="north-key", prompts=["north-name"])
    put(admin, "automations/north-key", assistant="north-key", message=PRIVATE, share=["support"])
    put(admin, "cases/north-key", assistant="north-key", messages=[PRIVATE])
    put(admin, "rules/refund", roles=["support", PRIVATE])
    put(admin, "rules/north-key", tools=["refund"], deny=True, watch=True, message=PRIVATE)
    put(admin, "settings", chat_retention_days=31337)
    put(admin, "budgets/users", daily_tokens=31337)
    put(admin, "budgets/tools/refund", calls_per_hour=31337)
    provider.script(
        Reply(PRIVATE, [("refund", {"amount": 900, "note": PRIVATE})], usage=(31337, 0))
    )
    chat_id = agent.new_chat(toolset=None, assistant="north-key", title=PRIVATE)
    file = {"name": "a.txt", "data": base64.b64encode(PRIVATE.encode()).decode()}
    agent.post(f"/api/chats/{chat_id}/messages", json={"text": PRIVATE, "files": [file]})
    (call,) = calls_of(agent.wait(chat_id, "waiting"))
    site.api("treasurer").get("/api/approvals")
    put(admin, "budgets/users/treasurer", daily_tokens=31337)
    for reader in ("role:finance", "role:admin", "user:treasurer"):
        assert agent.put(f"/api/chats/{chat_id}/readers/{reader}").status_code == 200
    put(admin, "pause", reason=PRIVATE)
    with site.rt.store.write() as db:
        people = {"user_id": "treasurer", "giver_id": "treasurer", "user_name": PRIVATE}
        times = {"created_at": utc_now(), "ends_at": utc_now() + timedelta(1)}
        terms = {"tool": "refund", "plugin": "host", "roles": [""], "giver_name": PRIVATE}
        db.add(Grant(id="grant", owner="north", **people, **times, **terms))
        reply = {"chat_id": chat_id, "turn": 1, "reply_id": 0, "model": "", "at": utc_now()}
        said = Excerpt((SharedMessage(1, "user", PRIVATE),))
        shared = {"earlier": said, "rated": said, "prompt_version_ids": [], "user_name": PRIVATE}
        db.add(Feedback(id="rating", owner="north", rating="up", note=PRIVATE, **reply, **shared))
    with site.rt.store.read() as db:
        file_id = db.scalar(select(Attachment.id))
        public_id = db.scalar(select(Assistant.public_id))
        token_id = db.scalar(select(Token.id).where(Token.user_id == "admin"))
    replay = admin.post("/api/evals", json={"assistant": "north-key", "repeats": 1})
    until(lambda: admin.get(f"/api/evals/{replay.json['id']}").json["status"] == "done")
    return North(
        {
            "chat_id": chat_id,
            "call_id": call["id"],
            "file_id": file_id,
            "token_id": token_id,
            "public_id": public_id,
            "name": "north-name",
            "key": "north-key",
            "user_id": "treasurer",
            "spender": spender_of("treasurer"),
            "owner": "north",
            "tool": "refund",
            "turn": 1,
            "grant_id": "grant",
            "eval_id": replay.json["id"],
            "feedback_id": "rating",
            "position": 0,
            "issuer": "issuer",
            "reader": "role:admin",
            "toolset": "north-key",
            "extension": None,
            "number": 1,
            "webhook_id": "1",
            "version": "any",
            "filename": "envoy.css",
        }
    )


def routes(site, endpoint):
    for rule in site.app.url_map.iter_rules(f"envoy.{endpoint}"):
        for method in sorted(rule.methods - {"HEAD", "OPTIONS"}):
            yield rule, method


def rows_of_north(site):
    tables = [table for table in Base.metadata.tables.values() if "owner" in table.c]
    with site.rt.store.read() as db:
        owned = [db.execute(select(t).where(t.c.owner == "north")).all() for t in tables]
    return sorted(repr(row) for rows in owned for row in rows)


def test_every_route_has_a_case(site):
    mounted = {rule.endpoint for rule in site.app.url_map.iter_rules()} - {"static"}
    assert mounted == {f"envoy.{endpoint}" for endpoint, _ in CASES}


@pytest.mark.parametrize("asker", ["outsider", "agent"], ids=["another-user", "user-who-moved"])
def test_no_route_shows_or_changes_another_tenants_things(site, north, asker):
    site.users[asker] = User(asker, "south", {"admin", "support", "finance"})
    client, before, faults = site.signed_in(asker), rows_of_north(site), []
    private = [PRIVATE, "31337", "31,337", "treasurer"]
    private += [north.names[name] for name in ("chat_id", "call_id", "public_id", "name", "key")]

    cases = [
        (rule, method, ANSWERED if method == "POST" and rule.endpoint in EDITORS else allowed)
        for endpoint, allowed in CASES
        if allowed
        for rule, method in routes(site, endpoint)
    ]
    # Writes that work come last: they make things of the same names in the asker's own tenant.
    cases.sort(key=lambda case: case[1] != "GET" and case[2] == ANSWERED)
    for rule, method, allowed in cases:
        path, options = north.request(rule, method)
        answer = client.open(method, path, **options)
        leaked = [
            word for word in private if word in answer.text and word not in f"{path}{options}"
        ]
        if method != "GET" and allowed == ANSWERED:
            leaked = [word for word in leaked if not word.startswith("north-")]
        if leaked or answer.status_code not in allowed:
            faults.append(f"{method} {rule.endpoint}: {answer.status_code} {leaked}")
    assert not faults, "\n".join(faults)
    assert rows_of_north(site) == before


def test_the_same_addresses_do_open_within_the_tenant(site, north):
    clients = [site.signed_in(user) for user in ("agent", "admin", "treasurer")]
    for endpoint in set(NOT_FOUND) - {"socket.live"}:
        for rule, method in routes(site, endpoint):
            if method == "GET":
                path, options = north.request(rule, method)
                statuses = {
                    client.get(path, buffered=True, **options).status_code for client in clients
                }
                assert statuses - {403, 404} or endpoint in NOT_IN_THE_FIXTURE, path


def test_agents_token_opens_no_other_route(site, north):
    agent, before = agent_of(site), rows_of_north(site)
    unguarded = ["static", "probes.health", "probes.prometheus", *DISCOVERY, *FOR_CLIENTS]
    for endpoint in {endpoint for endpoint, _ in CASES} - {*FOR_AGENTS, *unguarded}:
        for rule, method in routes(site, endpoint):
            path, options = north.request(rule, method)
            assert agent.open(method, path, **options).status_code == 403, path
    for endpoint in FOR_AGENTS:
        for rule, method in routes(site, endpoint):
            path, options = north.request(rule, method)
            assert agent.open(method, path, **options).status_code in (403, 404), path
    assert rows_of_north(site) == before


def test_reader_of_a_chat_can_change_nothing_in_it(site, north):
    site.users["reader"] = User("reader", "north", {"admin"})
    client = site.signed_in("reader")
    client.get("/api/chats")
    before = rows_of_north(site)
    for endpoint in NOT_FOUND:
        for rule, method in routes(site, endpoint):
            if "chat_id" in rule.arguments and "/shared/" not in rule.rule:
                path, options = north.request(rule, method)
                expected = 302 if endpoint == "chats.show" else 404
                assert client.open(method, path, **options).status_code == expected, path
    assert rows_of_north(site) == before
