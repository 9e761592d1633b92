"""Each page that the standalone app routes, filled with long, unbroken and right-to-left text.

A new page is walked with no change here, unless its address needs a value that `fill` lacks.
"""

import re

import pytest
from flask import url_for

from envoy_flask import create_app
from envoy_flask.db.tables.usage import spender_of
from tests.support.browser import PHONE, accessibility_faults, sign_in
from tests.support.catalog import put
from tests.support.host import calls_of
from tests.support.provider_server import Reply

LONG = "W" * 60
ARABIC = "أين طلبي رقم 1042؟ لم يصل بعد."
TEXT = f"{ARABIC} {LONG}"
MARKDOWN = f"# Orders\n\n{TEXT}\n\n| a | b |\n|---|---|\n| {LONG} | 1 |\n\n```py\n{LONG} = 1\n```"
LOOKS = {"light": {"width": 1280, "height": 800}, "dark": PHONE}
NOT_PAGES = {
    "envoy.static",
    "envoy.cards.connect",
    "envoy.cards.output",
    "envoy.cards.table",
    "envoy.connections.callback",
    "envoy.connections.show",  # No plugin here has a credential. See test_credentials.py.
    "envoy.shared.table",
    "envoy.sidebar.whose_session",
    "envoy.chat_menu.export_json",
    "envoy.chat_menu.export_markdown",
    "envoy.chats.frame",
    "envoy.files.download",
    "envoy.ledger.csv",
    "envoy.ledger.jsonl",
    "envoy.ledger.calls_csv",
    "envoy.ledger.calls_jsonl",
    "envoy.shared.file",
    "envoy.shared.frame",
    "envoy.shared.output",
    "envoy.oauth.authorize",  # It needs a client's request. See test_connecting.py.
    "envoy.oauth_discovery.keys",
    "envoy.oauth_discovery.resource",
    "envoy.oauth_discovery.server",
    "envoy.oauth_discovery.server_under_a_path",
    "envoy.probes.health",
    "envoy.probes.prometheus",
    "envoy.sidebar.parts",
    "envoy.socket.live",
    "envoy.socket.sidebar",
    "envoy.trying.progress",  # Part of an editor. See test_trying.py.
    "envoy.undoing.undone",  # It only redirects.
}
SIGNED_OUT = {"accounts.session.sign_in", "accounts.setup.index"}


def fill(server, provider, receiver):
    """The values for addresses, by endpoint, and under `envoy` for all the others."""
    admin = server.api(server.add_user(LONG, "admin", "finance", "r" * 40))
    agent = server.api(server.add_user("agent", "support"))
    put(admin, f"prompts/{LONG}", body="Be brief.")
    put(admin, f"prompts/{LONG}", body=TEXT, description=TEXT)
    put(admin, f"toolsets/{LONG}", description=TEXT, tools=["calculate"], include=["shop"])
    put(admin, "rules/shop_list_orders", consent="always", roles=["r" * 40])
    long = [{"field": "args.reason", "op": "=", "value": TEXT}]
    put(admin, f"rules/{LONG}", tools=["shop_refund"], when=long, deny=True, watch=True)
    bundle = {"name": LONG, "description": TEXT, "prompts": [LONG], "toolset": LONG}
    assistant = put(admin, f"assistants/{LONG}", openers=[ARABIC, LONG], public=True, **bundle)
    recorded = [{"tool": LONG, "arguments": {LONG: TEXT}, "result": TEXT}]
    put(admin, f"cases/{LONG}", assistant=LONG, messages=[TEXT], results=recorded)

    forms = server.signed_in(LONG)
    added = {"key": "lab", "label": LONG, "base_url": f"{provider.url}/v1", "api_key": "lab-key"}
    provider.models = [LONG]
    for path, form in {
        "/providers/new": added,
        "/providers/lab/enabled": {"enabled": LONG, "opened": "{}"},
        "/tokens": {"label": LONG, "agent": "on", "toolsets": "shop"},
    }.items():
        assert forms.post(path, data=form).status_code < 400, path
    webhook = forms.post("/webhooks", data={"url": f"{receiver.url}/{LONG}"})

    refund = ("shop_refund", {"order_id": 1042, "amount": 900, "reason": TEXT})
    provider.script(Reply(calls=[refund]))
    (for_finance,) = calls_of(agent.ask(toolset="shop"))
    agent.decide(for_finance["id"])
    settling = [
        ("shop_find_order", {"order_id": 1042}),
        ("shop_export_customers", {}),
        (LONG, {LONG: TEXT}),
    ]
    provider.script(
        Reply(MARKDOWN, reasoning=TEXT, calls=settling),
        Reply(status=400, error=TEXT),
        Reply(calls=[("shop_refund", {"order_id": 1042, "amount": 90}), refund]),
    )
    chat_id = admin.ask(TEXT, assistant=LONG, toolset=None)["id"]
    admin.send(chat_id, LONG)
    own_call = calls_of(admin.wait(chat_id, "waiting"))[-2]
    put(admin, f"automations/{LONG}", assistant=LONG, message=TEXT, schedule="0 0 1 1 *")
    provider.script(Reply(calls=[("shop_read_message", {"order_id": 1043})]), Reply(calls=[refund]))
    marked = agent.ask(TEXT, toolset="shop")["id"]
    agent.put(f"/api/chats/{marked}/readers/role:finance")
    steered = calls_of(agent.chat(marked))[-1]["id"]
    agent.decide(steered)
    admin.decide(steered)
    agent.wait(marked, "idle")
    provider.script(Reply(calls=[("shop_refund", {"order_id": 1041, "amount": 9})]))
    small = agent.ask(toolset="shop")
    agent.decide(calls_of(small)[0]["id"], grant={"seconds": 600, "total": 2000})
    agent.wait(small["id"], "idle")
    admin.wait(admin.post(f"/api/automations/{LONG}/runs", json={"input": TEXT}).json["chat_id"])
    rated = admin.put(f"/api/chats/{chat_id}/turns/1/feedback", json={"rating": "up", "note": TEXT})
    provider.script(Reply(calls=[("shop_refund", {"order_id": 1042, "amount": 8, "reason": TEXT})]))
    agent.decide(calls_of(agent.ask(toolset="shop"))[0]["id"], "decline", reason=TEXT)
    return {
        "envoy.rating.form": {"chat_id": chat_id, "turn": 1},
        "envoy.review.show": {"feedback_id": rated.json["id"]},
        "envoy.shared.show": {"chat_id": marked},
        "envoy.tokens.show": {
            "token_id": re.search(r"/tokens/(\w{32})\"", forms.get("/tokens").text)[1]
        },
        "envoy": {"chat_id": chat_id, "call_id": for_finance["id"], "key": LONG, "name": LONG},
        "envoy.budgets.one_owner": {"key": "default"},
        "envoy.budgets.one_person": {"key": spender_of("agent")},
        "envoy.call_editor.in_chat": {"chat_id": chat_id, "call_id": own_call["id"]},
        "envoy.chats.again": {"chat_id": chat_id, "turn": 1},
        "envoy.prices.edit": {"model": f"lab:{LONG}"},
        "envoy.prompts.show": {"name": LONG, "against": 1},
        "envoy.providers.model": {"key": "lab", "name": LONG},
        "envoy.providers.show": {"key": "lab"},
        "envoy.public.welcome": {"public_id": assistant["public_id"]},
        "envoy.rules.tool": {"name": "shop_refund"},
        "envoy.webhooks.show": {"webhook_id": re.search(r"/webhooks/(\w{32})", webhook.text)[1]},
        "accounts.users.edit": {"name": LONG},
    }


def paths(server, values):
    app = create_app({"ENVOY_DATA_DIR": server.folder, "ENVOY_PLUGINS": ["basics"]})
    found = {}
    with app.test_request_context():
        for rule in app.url_map.iter_rules():
            is_page = rule.endpoint not in NOT_PAGES and not rule.rule.startswith("/api/")
            if is_page and "GET" in rule.methods:
                given = values.get(rule.endpoint) or {n: values["envoy"][n] for n in rule.arguments}
                found[rule.endpoint] = url_for(rule.endpoint, **given)
    return found


def faults_of(page):
    page.locator("main details:not(.menu)").evaluate_all("all => all.forEach(d => d.open = true)")
    for scheme, viewport in LOOKS.items():
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(viewport)
        yield from (f"{scheme}: {fault}" for fault in accessibility_faults(page))
        if page.evaluate(_SCROLLS_SIDEWAYS):
            yield f"scrolls sideways at {viewport['width']} pixels"
        yield from (f"{name} is out of sight" for name in page.evaluate(_BUTTONS_OUT_OF_SIGHT))


_BUTTONS_OUT_OF_SIGHT = """
[...document.querySelectorAll(".table :is(button, .button)")]
  .filter((e) => e.getBoundingClientRect().right >
    e.closest(".table").getBoundingClientRect().right)
  .map((e) => e.innerText)
"""

_SCROLLS_SIDEWAYS = """
[...document.querySelectorAll("html, .transcript")].some((e) => e.scrollWidth > e.clientWidth)
"""


@pytest.mark.timeout(600)
def test_every_page_is_accessible_and_fits_a_phone(make_server, provider, receiver, new_page):
    server = make_server(env={"ENVOY_PLUGINS": "basics,shop"})
    pages = paths(server, fill(server, provider, receiver)) | {"error": "/nowhere"}
    admin, stranger = sign_in(new_page(), server, LONG), new_page()
    faults = []
    for endpoint, path in pages.items():
        page = stranger if endpoint in SIGNED_OUT else admin
        status = page.goto(server.url + path).status
        if status != (404 if endpoint == "error" else 200):
            faults.append(f"{endpoint} answers {status}")
        if endpoint not in SIGNED_OUT and page.url != server.url + path:
            faults.append(f"{endpoint} leads to {page.url}")
        faults += [f"{endpoint} {fault}" for fault in faults_of(page)]
    assert not faults, "\n".join(faults)
