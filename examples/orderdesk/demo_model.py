"""A scripted stand-in for a model, so that the desk runs with no API key."""

import json
import uuid
from collections.abc import Iterator
from decimal import Decimal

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
    UserMessage,
)

from .wishes import Wish, declines_a_refund, read_wish

OPENERS = ("Look up this order", "Refund $20 of this order", "What is the returns policy?")
HELP = (
    "I am a script, not a model, and I did not follow that, so nothing was done. Open an order or "
    "give its number, and say *Look up order 1042*, *Refund $20 of this order* or *Refund this "
    'order*. For any other tool, write `call TOOL {"argument": "value"}`.'
)


class DemoModel(Provider):
    key = "desk"
    label = "Order desk demo"
    models = (Model("demo", label="Order desk demo", demo=True, openers=OPENERS),)

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        said = next(m.text for m in reversed(request.messages) if isinstance(m, UserMessage))
        last, wish = request.messages[-1], read_wish(said)
        if isinstance(last, AssistantMessage) and last.exchanges:
            step = _follow_up(wish, last)
        elif wish:
            step = _call(wish.tool, wish.arguments)
        else:
            step = "Understood: I will refund nothing." if declines_a_refund(said) else HELP
        if isinstance(step, str):
            yield TextDelta(step)
            yield Finish("stop")
        else:
            yield Finish("tool_calls", (step,))


def _follow_up(wish: Wish | None, last: AssistantMessage) -> CallRequest | str:
    """Says only what the result shows."""
    call, result = last.exchanges[-1].call, last.exchanges[-1].result
    if result.is_error and '{"type": "pending"' in result.text:
        return "That has not run yet: someone else is deciding. What else can I do meanwhile?"
    if result.is_error:
        return "That did not end well. The card says why."
    if call.name == "refund_order":
        return "The refund is paid. The card has the amount."
    if call.name == "find_order" and wish and wish.refunds_the_rest:
        order, _ = json.JSONDecoder().raw_decode(result.text, result.text.index("{"))
        if left := Decimal(order["total"]) - Decimal(order["refunded"]):
            arguments = json.loads(wish.arguments) | {"amount": str(left)}
            return _call("refund_order", json.dumps(arguments))
        return "That order has been refunded in full already."
    return "The answer is in the card."


def _call(tool: str, arguments: str) -> CallRequest:
    return CallRequest(f"call_{uuid.uuid4().hex}", tool, arguments)
