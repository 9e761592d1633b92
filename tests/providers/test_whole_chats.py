"""Real chats, through the API and the stored history, against the strict provider."""

import json

from envoy_flask import tool
from envoy_flask.chats import commands
from tests.support.host import calls_of
from tests.support.provider_server import Reply

MODELS = ["anthropic:claude", "openai:gpt", "openai-chat:gpt", "mistral:large", "anthropic:claude"]


def test_one_chat_with_approvals_moves_across_all_three_protocols(make_site, provider):
    refunds = []

    @tool(access="read")
    def find_order(order: int) -> dict:
        """Look an order up."""
        return {"found": order}

    @tool(consent="always")
    def refund(order: int) -> dict:
        """Pay an order back."""
        refunds.append(order)
        return {"refunded": order}

    config = {"ENVOY_MODELS": MODELS, "MISTRAL_BASE_URL": f"{provider.url}/mistral"}
    site = make_site(find_order, refund, config=config)
    api = site.api()
    chat_id = api.new_chat()
    for order, model in enumerate(MODELS):
        commands.switch_model(site.rt.chats, site.person("agent"), chat_id, model)
        calls = [("refund", {"order": order}), ("find_order", {"order": order})]
        provider.script(Reply("Checking.", calls, f"Thought {order}"), Reply("Done."))
        api.send(chat_id)
        api.decide(calls_of(api.wait(chat_id, "waiting"))[-2]["id"])
        chat = api.wait(chat_id, "idle")
        assert provider.requests[-1].results == [{"refunded": order}, {"found": order}]

    assert refunds == list(range(len(MODELS)))
    assert {call["status"] for call in calls_of(chat)} == {"ok"}
    assert {request.protocol for request in provider.requests} == {"messages", "responses", "chat"}
    last = json.dumps(provider.requests[-1].body)
    assert [order for order in refunds if f"Thought {order}" in last] == [0, 4]
