"""A number that a float would round keeps its digits, or is refused."""

from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, WithJsonSchema

from envoy_flask import Invalid, Secret, Tool, tool

LONG = "99999999999999.99"


class Line(BaseModel):
    amount: Decimal
    rest: list["Line"] = []


def taking(annotation):
    def body(value):
        pass

    body.__annotations__["value"] = annotation
    return tool(body)


@pytest.mark.parametrize(
    ("annotation", "sent", "stored"),
    [
        (Decimal, LONG, LONG),
        (Decimal | None, "9.999999999999999e13", LONG),
        (Secret[Decimal], LONG, LONG),
        (Annotated[Decimal, Field(ge=Decimal(LONG), decimal_places=2, strict=True)], LONG, LONG),
        (Annotated[Decimal, WithJsonSchema({"type": "number"})], LONG, LONG),
        (dict[str, tuple[float, Decimal]], f'{{"a": [0.5, {LONG}]}}', {"a": [0.5, LONG]}),
        (list[Line], f'"[{{\\"amount\\": {LONG}}}]"', [{"amount": LONG, "rest": []}]),
        (int, "9007199254740993.0", 9007199254740993),
        (Annotated[float, Field(strict=True)], "3.14159265358979323846", 3.141592653589793),
        (Any, "0.10000000000000001", 0.1),
    ],
)
def test_declared_type_decides(annotation, sent, stored):
    assert taking(annotation).validate(f'{{"value": {sent}}}') == {"value": stored}


def test_schema_gets_text_if_it_takes_it_and_never_a_rounded_number():
    def with_type(kind):
        return Tool.from_schema("pay", "Pay.", {"properties": {"value": {"type": kind}}})

    sent = f'{{"value": {LONG}}}'
    assert with_type(["number", "string"]).validate(sent) == {"value": LONG}
    for each in (with_type("number"), taking(Any)):
        with pytest.raises(Invalid, match="value: It would be rounded"):
            each.validate(sent)


@pytest.mark.parametrize("sent", ["1e-99999", "1e-" + "9" * 30, "1e999"])
def test_absurd_number_is_refused(sent):
    with pytest.raises(Invalid):
        taking(Decimal).validate(f'{{"value": {sent}}}')
