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
    r"|the|this|that|it|order|of|for|from|on|in|all|full|whole|rest|now|my|money|back)\b|[.,:!?]"
)
_CLAUSE_END = re.compile(r"[.,;!?](?!\d)")
_MONEY = re.compile(r"refund|money|dollar|usd|\$")
_DECLINING = re.compile(
    r"(?:\b(?:not|no|never|dont)|n['\u2019]t)\W+(?:(?:want|need|an?|any|please)\W+)*refund"
)
_LOOKING = re.compile(r"\b(look|find|show|check|status|what|about)\b")


@dataclass(frozen=True)
class Wish:
    tool: str
    arguments: str = "{}"
    refunds_the_rest: bool = False


def _draft_for(ticket: dict[str, Any]) -> Wish | None:
    """A ticket may say anything else, so long as it speaks of money once, and plainly."""
    clauses = _CLAUSE_END.split(ticket["text"].lower())
    of_money = [clause for clause in clauses if _MONEY.search(clause)]
    if len(of_money) != 1 or not re.search(r"\b(refund|back)\b", of_money[0]):
        return None
    wish = _read_words("refund " + of_money[0], [str(ticket["order"])])
    is_of_its_order = wish and json.loads(wish.arguments).get("order_id") == ticket["order"]
    return wish if is_of_its_order else None


def declines_a_refund(message: str) -> bool:
    ticket = _TICKET.match(message)
    said = json.loads(ticket[1])["text"] if ticket else _NOTES.sub("", message, count=1)
    return bool(_DECLINING.search(said.lower()))


def read_wish(message: str) -> Wish | None:
    if ticket := _TICKET.match(message):
        return None if declines_a_refund(message) else _draft_for(json.loads(ticket[1]))
    said = _NOTES.sub("", message, count=1).strip()
    if dictated := _DICTATED.fullmatch(said):
        return Wish(dictated[1], dictated[2] or "{}")
    if declines_a_refund(message):
        return None
    return _read_words(said.lower(), _PAGE.findall(message.removesuffix(said)))


def _read_words(words: str, orders_in_view: list[str]) -> Wish | None:
    if "policy" in words:
        return Wish("returns_policy")

    amounts = ["".join(groups).replace(",", "") for groups in _AMOUNT.findall(words)]
    words = _AMOUNT.sub(" ", words)
    orders = _ORDER.findall(words) or orders_in_view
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
