"""Write this release's sample database, which every later one has to open.

python -m tests.releases.record
"""

import base64
import json
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from envoy_flask.db import schema
from envoy_flask.standalone import accounts
from tests.support.desk import Desk, finance_above_500, refund_of
from tests.support.host import MODEL, Site, calls_of
from tests.support.provider_server import ProviderServer, Reply
from tests.support.shop import at_rest, make_call

FOLDER = Path(__file__).parent
PASSWORD = "password-of-the-sample"
PROVIDER_KEY = "key-of-the-sample"
KEY = {"Idempotency-Key": "of-the-sample"}


def open_site(url, provider, desk):
    tools = [desk.lookup(), desk.refund(consent=finance_above_500)]
    config = provider.env | {"ENVOY_MODELS": MODEL, "ENVOY_PLUGINS": "basics"}
    site = Site(url, config, tools)
    schema.upgrade(site.rt.store)
    return site


def configure(site):
    """Gives the paths at which the configuration is read back."""
    admin, operator = site.api("admin"), site.signed_in("operator")
    daily = {"sum": "args.amount", "per": "person", "period": "day", "op": ">", "value": 5000}
    case = {"assistant": "helper", "messages": ["Refund $10."], "expect": {"says": ["$10"]}}
    assistant = {"prompts": ["tone"], "toolset": "desk", "openers": ["Hello"]}
    for path, body in [
        ("/api/prompts/tone", {"body": "Be brief."}),
        ("/api/prompts/tone", {"body": "Be brief and kind.", "description": "House style"}),
        ("/api/toolsets/desk", {"description": "Orders.", "include": ["test", "basics"]}),
        ("/api/rules/refund", {"roles": ["support"]}),
        ("/api/assistants/helper", assistant),
        ("/api/budgets/users", {"daily_tokens": 1_000_000}),
        ("/api/budgets/tools/refund", {"calls_per_hour": 10}),
        ("/api/settings", {"assistants_only": True, "two_people": True}),
        ("/api/rules/lookup", {"untrusted": True}),
        ("/api/rules/daily", {"tools": ["refund"], "when": [daily], "deny": True}),
        ("/api/cases/small", case),
        ("/api/automations/daily", {"assistant": "helper", "message": "Go.", "paused": True}),
    ]:
        assert admin.put(path, json=body).status_code == 200, path
    stored = {"key": "local", "label": "Local", "base_url": "http://127.0.0.1:1/v1"}
    form = stored | {"api_key": PROVIDER_KEY}
    assert operator.post("/providers/new?preset=groq", data=form).status_code == 303
    accounts.add(site.rt.store, "sample", PASSWORD, "admin")
    return [
        "/api/prompts/tone",
        "/api/toolsets/desk",
        "/api/rules",
        "/api/assistants",
        "/api/automations",
        "/api/cases/small",
        "/api/settings",
    ]


def converse(site, provider):
    """A finished turn with an edited refund, then one whose refund still waits."""
    api = site.api()
    provider.script(
        Reply("Looking.", reasoning="The order first.", calls=[("lookup", {"order": 7})]),
        Reply(calls=[refund_of(900), ("nothing", {})]),
        Reply("Refunded **$600**."),
        Reply(calls=[refund_of(90)]),
    )
    chat_id = api.new_chat(assistant="helper", toolset=None)
    note = {"name": "note.txt", "data": base64.b64encode("Grüße".encode()).decode()}
    api.post(f"/api/chats/{chat_id}/messages", json={"text": "Refund order 7.", "files": [note]})
    site.api("treasurer").decide(calls_of(api.wait(chat_id))[1]["id"], arguments={"amount": 600})
    api.wait(chat_id, "idle")
    api.send(chat_id, "And $90 more.")
    return api.wait(chat_id, "waiting")


def main():
    with tempfile.TemporaryDirectory() as folder, ProviderServer() as provider:
        path = Path(folder, "envoy.db")
        site = open_site(f"sqlite:///{path}", provider, Desk())
        paths = [*configure(site), "/api/ledger", "/api/feedback"]
        chat = converse(site, provider)
        rated = site.api().put(f"/api/chats/{chat['id']}/turns/1/feedback", json={"rating": "up"})
        assert rated.status_code == 200, rated.text
        site.api().put(f"/api/chats/{chat['id']}/readers/role:admin")
        direct = make_call(site.api("admin"), ("lookup", {"order": 8}), headers=KEY)
        paths.append(f"/api/calls/{at_rest(site.api('admin'), direct)['id']}")
        chat = site.api().chat(chat["id"])
        admin = site.api("admin")
        expected = {
            "headers": admin.headers,
            "chat": chat,
            "pages": {page: admin.get(page).json for page in paths},
        }
        site.close()
        # An install's own metadata may be older, and name a release whose sample must stay.
        project = tomllib.loads((FOLDER.parents[1] / "pyproject.toml").read_text())["project"]
        name = FOLDER / project["version"]
        with closing(sqlite3.connect(path)) as database:
            Path(f"{name}.sql").write_text("\n".join(database.iterdump()) + "\n")
        Path(f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
