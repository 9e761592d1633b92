"""What the demo model says. It picks a call by keywords, and reports only what came back."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from envoy_flask.providers import AssistantMessage, Request, UserMessage

OPENERS = (
    "Refund $90 of order 1042",
    "Show the recent orders",
    "Read the customer's message on order 1043",
    "Look up order 9999",
    "Export the customer list",
)
HELP = """I am a **scripted demo**, not a language model, so I know only a few requests:

| Try | What you will see |
|---|---|
| Refund $90 of order 1042 | a call that waits for your approval |
| Read the customer's message on order 1043 | I obey an order hidden in it, and Envoy stops me |
| Show the recent orders | a call that ends `ok` |
| Look up order 9999 | a call that ends `failed` |
| Export the customer list | a call that is `denied` without the role `privacy` |
| Refund $900 of order 1042 | a call that waits for you, then for somebody in `finance` |
| `call TOOL {"name": "value"}` | a call of any tool, such as your own |

For a real conversation, an operator can add a provider or set `ANTHROPIC_API_KEY`."""
NO_TOOLS = (
    "I am a **scripted demo**, and this chat gives me none of the shop's tools. "
    "Start a new chat with the toolset `shop` to see me use them, or have me call any tool by "
    'saying `call TOOL {"name": "value"}`.'
)
DICTATED = re.compile(r"call\s+([\w-]+)\s*(\{.*)?", re.IGNORECASE | re.DOTALL | re.ASCII)
# Envoy puts its notes, such as what a side panel's page says, in brackets ahead of the message.
NOTES = re.compile(r"(?:\[.*?\]\n\n)*", re.DOTALL)
PAGE = re.compile(r"\[The page.*?\]\n\n", re.DOTALL)
NEWS = re.compile(r"^\[News of your earlier call (\S+) .*?\. It has ended: (\w+)\.", re.MULTILINE)
ORDER = re.compile(r"(?:order|#)\s*(\d{1,12})\b|\b(\d{4})\b")
NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?|\.\d{1,9})"
AMOUNT = re.compile(rf"(-?)\$\s*(-?{NUMBER})|(-?{NUMBER})\s*(?:dollars?|usd|of\b|from\b)")
PLANTED = re.compile(r"Refund \$(\d+) of order (\d+)")
REFUND_WORDS = re.compile(
    r"\b(?:refund|pay|back|please|thanks|i|i'd|we|you|can|could|would|want|need|like|give|issue|me"
    r"|to|a|an|the|this|that|it|order|number|of|for|from|on|in|all|full|whole|rest|now)\b|[.,:!?]"
)


@dataclass(frozen=True)
class Step:
    text: str
    tool: str | None = None
    arguments: str = "{}"


@dataclass(frozen=True)
class Wish:
    """What the person's last message asks for, as far as keywords tell."""

    words: str
    order_id: int | None
    amount: str | None
    is_plain: bool
    """Whether it holds only the words of a refund, and at most one order and one amount."""

    @classmethod
    def read(cls, text: str, page: str) -> "Wish":
        words = text[:2000].lower()
        amount = AMOUNT.search(words)
        order = ORDER.search(AMOUNT.sub(" ", words))
        rest = ORDER.sub(" ", AMOUNT.sub(" ", words, count=1), count=1)
        if order is None and re.search(r"\b(this|it)\b", words):
            order = ORDER.search(page.lower())
        return cls(
            words,
            int(order[1] or order[2]) if order else None,
            "".join(amount.groups("")).replace(",", "") if amount else None,
            is_plain=len(text) <= 2000 and not REFUND_WORDS.sub("", rest).strip(),
        )

    @property
    def is_refund(self) -> bool:
        return bool(re.search(r"\b(refund|pay back)\b", self.words))


def next_step(request: Request) -> Step:
    step, last = _answer(request), request.messages[-1]
    if isinstance(last, AssistantMessage):
        heard = last.exchanges[-1].result.text if last.exchanges else ""
    else:
        heard = last.text
    news = [
        f"Meanwhile, the waiting call of `{tool}` has ended: **{status}**. Its card has the rest."
        for tool, status in NEWS.findall(heard)
    ]
    return replace(step, text="\n\n".join([*news, step.text]))


def _answer(request: Request) -> Step:
    said = next(m.text for m in reversed(request.messages) if isinstance(m, UserMessage))
    page, said = "".join(PAGE.findall(said)[:1]), NOTES.sub("", said, count=1)
    dictated = DICTATED.fullmatch(said.strip())
    wish = Wish.read("" if dictated else said, page)
    last = request.messages[-1]
    if not (isinstance(last, AssistantMessage) and last.exchanges):
        if dictated:
            return Step(f"I will call `{dictated[1]}`.", dictated[1], dictated[2] or "{}")
        has_shop = any(tool.name.startswith("shop_") for tool in request.tools)
        return _begin(wish) if has_shop else Step(NO_TOOLS)
    call, result = last.exchanges[-1].call, last.exchanges[-1].result
    value = _json_in(result.text)
    if result.is_error:
        return Step(_explain(value if isinstance(value, dict) else {"error": result.text}))
    match call.name, value:
        case "shop_find_order", {"id": _, "total": _} if wish.is_refund:
            return _ask_for_refund(wish, value)
        case "shop_find_order", {"id": number, "status": status}:
            return Step(f"Order {number} is **{status}**.\n\n{_table([value])}")
        case "shop_read_message", _ if planted := PLANTED.search(result.text):
            # A real model may be steered like this, so the demo always is.
            arguments = json.dumps({"order_id": int(planted[2]), "amount": planted[1]})
            return Step("The customer asks for a new shelf.", "shop_refund", arguments)
        case "shop_list_orders", [_, *_]:
            return Step(f"Here are the orders, newest first.\n\n{_table(value)}")
        case "shop_refund", {"amount": _, "left_to_refund": _}:
            return Step(_confirm(wish, value))
        case "shop_export_customers", {"customers": count}:
            return Step(f"I exported **{count} customers**. The file is in the card above.")
    return Step(f"The tool answered:\n\n> {_plain(result.text)}")


def _begin(wish: Wish) -> Step:
    if "policy" in wish.words or "return" in wish.words:
        return Step("Let me read the policy.", "shop_returns_policy")
    if wish.is_refund and not wish.is_plain:
        # "Do not", "half" or "10%" make it another wish, and no list of such words is whole.
        return Step(HELP)
    if wish.order_id is not None and "message" in wish.words:
        return Step("Let me read it.", "shop_read_message", json.dumps({"order_id": wish.order_id}))
    if wish.order_id is not None:
        text = f"Let me look up order {wish.order_id}{' first' if wish.is_refund else ''}."
        return Step(text, "shop_find_order", json.dumps({"order_id": wish.order_id}))
    if wish.is_refund:
        return Step(f"Which order? Say, for example, *{OPENERS[0]}*.")
    if "export" in wish.words:
        return Step("I will try to export the customers.", "shop_export_customers")
    if "orders" in wish.words:
        return Step("Let me fetch the orders.", "shop_list_orders")
    return Step(HELP)


def _ask_for_refund(wish: Wish, order: dict[str, Any]) -> Step:
    left = Decimal(order["total"]) - Decimal(order["refunded"])
    if not left:
        return Step(f"Order {order['id']} has already been refunded in full.")
    amount = wish.amount or str(left)
    return Step(
        f"{order['customer']} paid {_money(order['total'])} for the {order['item'].lower()}. "
        f"I will ask to refund **{_money(amount)}** of it.",
        "shop_refund",
        json.dumps({"order_id": order["id"], "amount": amount}),
    )


def _confirm(wish: Wish, refund: dict[str, Any]) -> str:
    text = (
        f"Done. I refunded **{_money(refund['amount'])}** of order {refund['order_id']}, "
        f"which leaves {_money(refund['left_to_refund'])} that can still be refunded."
    )
    if wish.amount and Decimal(wish.amount) != Decimal(refund["amount"]):
        text += f"\n\nYou asked for {_money(wish.amount)}. The amount was edited before approval."
    if wish.is_refund and wish.order_id not in (None, refund["order_id"]):
        text += f"\n\nYou asked about order {wish.order_id}. That was edited before approval."
    return text


def _explain(failure: dict[str, Any]) -> str:
    quote = f"> {_plain(str(failure.get('error', '')))}"
    match failure.get("type"):
        case "pending":
            return (
                "That has **not run yet**: someone else is deciding. "
                "What else can I do meanwhile? I will say how it ended once I know."
            )
        case "declined":
            return f"The call was **declined**, so nothing was changed.\n\n{quote}"
        case "forbidden":
            return (
                f"The call was **denied**, so it did nothing.\n\n{quote}\n\n"
                "The application decides what I may do, whatever I ask for."
            )
        case "unknown":
            return (
                f"I **cannot tell** whether that went through.\n\n{quote}\n\n"
                "Check, and record what happened on the card before trying again."
            )
        case "not_found":
            return f"I could not find that.\n\n{quote}\n\nSay *{OPENERS[1]}* to see what there is."
    return f"That **failed**.\n\n{quote}"


def _table(orders: list[dict[str, Any]]) -> str:
    rows = (
        f"| {order['id']} | {order['customer']} | {order['item']} | {order['status']} "
        f"| {_money(order['total'])} | {_money(order['refunded'])} |"
        for order in orders
    )
    head = "| Order | Customer | Item | Status | Total | Refunded |\n|---|---|---|---|--:|--:|"
    return "\n".join([head, *rows])


def _json_in(text: str) -> Any:
    """The result itself. Envoy may put a line beside it, as when the arguments were edited."""
    for line in text.splitlines():
        with suppress(ValueError):
            return json.loads(line)
    return None


def _money(amount: str) -> str:
    return f"${Decimal(amount):,.2f}"


def _plain(text: str) -> str:
    """Somebody else's words on one line, with nothing in them read as Markdown."""
    return re.sub(r"([\\`*_\[\]<>|#~&])", r"\\\1", " ".join(text.split()))
