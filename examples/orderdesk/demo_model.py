"""A scripted stand-in for a model, so that the desk runs with no API key."""

import json
import re
import uuid
from collections.abc import Iterator

from envoy_flask.providers import (
    AssistantMessage,
    CallRequest,
    Cancel,
    Finish,
    Model,
    Provider,
    Request,
    StreamEvent,
    TextDelta,
)

OPENERS = ("Look up this order", "Refund $20 of this order", "What is the returns policy?")
HELP = (
    "I am a script, not a model. Open an order or give its number, and ask me to look it up or "
    'to refund an amount. For any other tool, write `call TOOL {"argument": "value"}`.'
)


class DemoModel(Provider):
    key = "desk"
    label = "Order desk demo"
    models = (Model("demo", label="Order desk demo", demo=True, openers=OPENERS),)

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        last = request.messages[-1]
        if isinstance(last, AssistantMessage):
            failed = any(exchange.result.is_error for exchange in last.exchanges)
            yield TextDelta("That did not go through." if failed else "Done: see the card.")
            yield Finish("stop")
        elif call := _call_for(last.text):
            yield Finish("tool_calls", (CallRequest(f"call_{uuid.uuid4().hex}", *call),))
        else:
            yield TextDelta(HELP)
            yield Finish("stop")


def _call_for(text: str) -> tuple[str, str] | None:
    if spelled_out := re.search(r"^call (\S+)\s*(.*)", text, re.MULTILINE | re.DOTALL):
        return spelled_out[1], spelled_out[2] or "{}"
    if "policy" in text.lower():
        return "returns_policy", "{}"
    # The page's context comes first, so a number that the person gave wins.
    orders = re.findall(r"order (\d{1,9})", text, re.IGNORECASE)
    if not orders:
        return None
    arguments: dict[str, object] = {"order_id": int(orders[-1])}
    if amount := re.search(r"refund \$?(\d[\d,]*(?:\.\d+)?)", text, re.IGNORECASE):
        return "refund_order", json.dumps(arguments | {"amount": amount[1].replace(",", "")})
    return "find_order", json.dumps(arguments)
