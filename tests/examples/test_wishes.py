import json

import pytest

from examples.orderdesk.wishes import read_wish

ON_ORDER = "[The page that the user is on says: Order 1042 of Customer 12]\n\n"


@pytest.mark.parametrize(
    ("text", "order_id", "amount"),
    [
        ("I want a refund of $50", 1042, "50"),
        ("Refund $5 of order #1043", 1043, "5"),
        ("refund #1043, $1,200.50 please", 1043, "1200.50"),
        ("Could you refund 15 dollars on order no. 1041?", 1041, "15"),
        ("Refund 20 of this order", 1042, "20"),
    ],
)
def test_refund_has_the_order_and_the_amount_that_were_said(text, order_id, amount):
    wish = read_wish(ON_ORDER + text)
    assert wish.tool == "refund_order"
    assert json.loads(wish.arguments) == {"order_id": order_id, "amount": amount}


@pytest.mark.parametrize(
    "text",
    [
        "Refund 10% of this order",
        "Refund half",
        "Refund twenty dollars",
        "Don't refund $5",
        "Refund €5",
        "Refund -$5",
        "Refund $5k",
        "Refund $5,50",
        "Refund $5.555",
        "Refund $5 or $6",
        "Refund $5 of 1043",
        "Refund order 1041 and order 1043",
        "Look up 1043",
        "Cancel this order",
        "Hello",
    ],
)
def test_what_is_only_half_understood_gets_the_help_text(text):
    assert read_wish(ON_ORDER + text) is None


def test_only_a_refund_without_an_amount_pays_the_rest():
    assert read_wish(ON_ORDER + "Please refund this order").refunds_the_rest
    assert not read_wish(ON_ORDER + "Look up this order").refunds_the_rest
    assert read_wish("Please refund this order") is None


def ticket(text):
    return f"[The input says: {json.dumps({'order': 1042, 'text': text})}]\n\nDraft a refund."


@pytest.mark.parametrize(
    "text",
    [
        "do not refund anything",
        "Do not refund anything, the $49 was well spent.",
        "I don't want $49 back.",
        "It cost $49.",
        "Please refund order 1043",
    ],
)
def test_ticket_that_asks_for_no_refund_of_its_order_drafts_none(text):
    assert read_wish(ticket(text)) is None


def test_ticket_drafts_the_amount_that_it_names_or_else_the_rest():
    assert read_wish(ticket("It does not work, please refund this order")).refunds_the_rest
    wish = read_wish(ticket("It came scratched. I would like $1,030.50 back."))
    assert json.loads(wish.arguments) == {"order_id": 1042, "amount": "1030.50"}
