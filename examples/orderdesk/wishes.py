"""How the demo model reads a message. It refunds only when it knows every word."""

import json
import re
from dataclasses import dataclass
from typing import Any

# Envoy puts its notes, such as what the page says, in brackets ahead of the message.
_NOTES = re.compile(r"(?:\[.*?\]\n\n)*", re.DOTALL)
_PAGE = re.compile(r"\[The page [^:]*: Order (\d+)")
_TICKET = re.compile(r'\[The input [^:]*: (\{"order": \d+, "text": ".*"\})\]\n\n')
_DICTATED = re.compile(r"call (\S+)\s*(\{.*)?", re.DOTALL)
_ORDER = re.compile(r"(?:\border\s*(?:number|no\.?)?\s*#?|#)\s*(\d{1,9})\b(?![.,]\d)")
_NUMBER = r"((?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?:\.\d\d?)?)"
_AMOUNT = re.compile(
    rf"\$\s*{_NUMBER}|{_NUMBER}\s*(?:dollars?|usd)\b|(?<=refund ){_NUMBER}(?= of| from)"
)
_REFUND_WORDS = re.compile(
    r"\b(?:refund|please|thanks|i|i'd|we|you|can|could|would|want|need|like|give|issue|me|to|a|an"
    r"|the|this|that|it|order|of|for|from|on|in|all|full|whole|rest|now)\b|[.,:!?]"
)
_LOOKING = re.compile(r"\b(look|find|show|check|status|what|about)\b")


@dataclass(frozen=True)
class Wish:
    tool: str
    arguments: str = "{}"
    refunds_the_rest: bool = False


def _draft_for(ticket: dict[str, Any]) -> Wish | None:
    amounts = ["".join(groups).replace(",", "") for groups in _AMOUNT.findall(ticket["text"])]
    arguments = {"order_id": ticket["order"], "amount": amounts[0]} if len(amounts) == 1 else None
    return Wish("refund_order", json.dumps(arguments)) if arguments else None


def read_wish(message: str) -> Wish | None:
    if ticket := _TICKET.match(message):
        return _draft_for(json.loads(ticket[1]))
    said = _NOTES.sub("", message, count=1).strip()
    if dictated := _DICTATED.fullmatch(said):
        return Wish(dictated[1], dictated[2] or "{}")
    words = said.lower()
    if "policy" in words:
        return Wish("returns_policy")

    amounts = ["".join(groups).replace(",", "") for groups in _AMOUNT.findall(words)]
    words = _AMOUNT.sub(" ", words)
    orders = _ORDER.findall(words) or _PAGE.findall(message.removesuffix(said))
    rest = _ORDER.sub(" ", words)
    if len(orders) != 1 or len(amounts) > 1 or re.search(r"\d", rest):
        return None
    order: dict[str, object] = {"order_id": int(orders[0])}

    if not re.search(r"\brefund\b", rest):
        is_lookup = not amounts and (_LOOKING.search(rest) or not rest.strip())
        return Wish("find_order", json.dumps(order)) if is_lookup else None
    # "Do not", "half" or "euros" would make it another wish, and no list of such words is whole.
    if _REFUND_WORDS.sub("", rest).strip():
        return None
    if amounts:
        return Wish("refund_order", json.dumps(order | {"amount": amounts[0]}))
    return Wish("find_order", json.dumps(order), refunds_the_rest=True)
