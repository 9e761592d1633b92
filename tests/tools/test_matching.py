"""Each kind of comparison as a table: it holds, it does not, or it cannot be made and so holds."""

from decimal import Decimal
from typing import Any

import pytest

from envoy_flask import Secret, tool
from envoy_flask.tools.gate_values import Declared, Request
from envoy_flask.tools.matching import grounds_of
from envoy_flask.tools.rules import Condition, Rule


@tool
def pay(
    amount: Decimal,
    paid: Decimal,
    to: str,
    prices: list[Decimal],
    pin: Secret[str],
    extra: dict[str, Any],
    note: str | None = None,
) -> None:
    """Pay."""


GIVEN = {"amount": "0.30", "paid": "0.3", "to": "007", "prices": ["5", "50"], "pin": "1234"}
REQUEST = Request(
    Declared("pay"),
    "ann",
    roles=frozenset({"support", "lead"}),
    arguments=pay.mask(pay.validate(GIVEN | {"extra": {"n": "50", "flag": True}})),
    state={"customer": 7, "cards": [{"id": "007"}]},
    kinds=pay.field_kinds,
)


@pytest.mark.parametrize(
    ("field", "op", "compared", "expected"),
    [
        ("args.amount", "=", {"value": 0.3}, "holds"),
        ("args.amount", ">", {"value": 0.3}, "no"),
        ("args.amount", ">", {"value": "0.29999999999999999999"}, "holds"),
        ("args.amount", "!=", {"other": "args.paid"}, "no"),
        ("args.amount", "in", {"value": [1, 0.3]}, "holds"),
        ("args.to", "=", {"value": "7"}, "no"),
        ("args.to", "starts with", {"value": "00"}, "holds"),
        ("args.to", "ends with", {"value": "0"}, "no"),
        ("args.to", "contains", {"value": "07"}, "holds"),
        ("args.to", "not in", {"other": "state.cards.*.id"}, "no"),
        ("args.prices.*", ">", {"value": 49}, "holds"),
        ("args.prices.*", ">", {"value": 50}, "no"),
        ("args.prices", "contains", {"value": 5}, "holds"),
        ("args.note", "is missing", {}, "holds"),
        ("args.pin", "is set", {}, "holds"),
        ("person.roles", "contains", {"value": "lead"}, "holds"),
        ("person.roles", "not in", {"value": ["lead", "boss"]}, "no"),
        ("marked", "=", {"value": True}, "no"),
        ("args.note", "=", {"value": "x"}, "args.note is missing"),
        ("args.to", "=", {"other": "state.customer"}, "not both of the type text"),
        ("args.extra.n", ">", {"value": 100}, "not both of the type number"),
        ("args.extra.flag", "=", {"value": 0}, "not both of the type boolean"),
        ("args.pin", "=", {"value": "0000"}, "args.pin is secret"),
        ("args.gone", "is set", {}, "the tool has no field args.gone"),
        ("facts.amount", ">", {"value": 1}, "the tool has no field facts.amount"),
    ],
)
def test_comparison(field, op, compared, expected):
    rule = Rule("r", ("pay",), (Condition(op, field, **compared),), deny=True, message="holds")
    messages = [match.message for match in grounds_of(REQUEST, [rule], {}).matches]
    if expected in ("holds", "no"):
        assert messages == ["holds"] * (expected == "holds")
    else:
        assert expected in messages[0]
