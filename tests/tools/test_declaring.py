import inspect
import socket
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import Field

from envoy_flask import Invalid, Tool, ToolContext, tool
from envoy_flask.tools import consulting
from envoy_flask.tools.declaring import as_tool
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.running import invoke

CTX = ToolContext(user="agent", roles=frozenset({"support"}))


def test_function_gives_the_name_description_and_schemas():
    @tool
    def find(ctx: ToolContext, order_id: Annotated[int, Field(description="Its number")]) -> str:
        """Look up an order."""

    assert (find.name, find.description) == ("find", "Look up an order.")
    assert (find.access, find.consent, find.public, find.timeout) == ("write", "never", False, 180)
    assert find.input_schema == {
        "type": "object",
        "properties": {"order_id": {"type": "integer", "description": "Its number"}},
        "required": ["order_id"],
        "additionalProperties": False,
    }
    assert find.output_schema == {"type": "string"}


def test_decorated_function_is_still_itself():
    @tool(access="read", name="sum")
    def add(a: int, b: int = 1) -> int:
        return a + b

    assert add(2, b=3) == 5
    assert str(inspect.signature(add)) == "(a: int, b: int = 1) -> int"


def test_arguments_may_have_names_that_pydantic_reserves():
    @tool
    def odd(json: int, model_config: int, _x: int, from_: Annotated[int, Field(alias="from")]):
        return [json, model_config, _x, from_]

    args = odd.validate({"json": 1, "model_config": 2, "_x": 3, "from": 4})
    assert invoke(odd, CTX, args).result == [1, 2, 3, 4]


def test_model_can_never_supply_the_context():
    @tool
    def who(ctx: dict, other: ToolContext | None = None):
        return ctx.user, other.user

    assert who.input_schema["properties"] == {}
    assert invoke(who, CTX, {}).result == ["agent", "agent"]


class PayBack(Tool):
    """Pay an order back."""

    permit = lambda ctx: "support" in ctx.roles  # noqa: E731
    timeout = 20
    ceiling = 100

    def consent(self, ctx, args):
        return args["amount"] > self.ceiling

    def run(self, ctx: ToolContext, order_id: int, amount: Decimal) -> str:
        return f"{self.name} {order_id} {amount}"


class SmallEUPayBack(PayBack):
    ceiling = 5

    def run(self, amount: Annotated[Decimal, Field(le=20)], why: Literal["late"], **rest) -> str:
        return f"{super().run(amount=amount, **rest)} {why}"


def test_subclass_inherits_all_but_the_name():
    class Named(PayBack):
        name = "custom"

    class Child(Named):
        pass

    child = Child()
    assert (child.name, child.description, child.timeout) == ("child", "Pay an order back.", 20)
    assert consulting.permit(child, CTX, None) is None
    with pytest.raises(consulting.Objection):
        consulting.permit(child, ToolContext(user="other"), None)


def test_subclass_adds_and_narrows_arguments():
    small = SmallEUPayBack()
    args = small.validate({"order_id": 1, "amount": 9, "why": "late"})
    assert invoke(small, CTX, args).result == "small_eu_pay_back 1 9 late"
    assert consulting.consent(small, CTX, args)
    assert consulting.consent(PayBack(), CTX, {"order_id": 1, "amount": "9"}) == ()
    with pytest.raises(Invalid, match="less than or equal to 20"):
        small.validate({"order_id": 1, "amount": 21, "why": "late"})


def plain(a: int): ...
def untyped(a): ...
def variadic(*a: int): ...
def opaque(a: socket.socket): ...
def unresolved(a: "Missing"): ...  # noqa: F821
async def later(ctx): ...
def generator():
    yield


@pytest.mark.parametrize(
    ("fn", "declarations", "words"),
    [
        (plain, {"name": "orders.find"}, "ASCII letters"),
        (plain, {"name": "x" * 65}, "1 to 64"),
        (plain, {"name": "find\n"}, "1 to 64"),
        (plain, {"access": "readonly"}, '"read" or "write"'),
        (plain, {"consent": True}, '"never", "always"'),
        (plain, {"consent": lambda args: True}, r"takes \(ctx, args\)"),
        (plain, {"concent": "always"}, "Use one of: access, permit, consent"),
        (plain, {"permit": "support"}, r"takes \(ctx\)"),
        (plain, {"permit": False}, r"takes \(ctx\)"),
        (plain, {"permit": later}, "plain function"),
        (plain, {"public": "no"}, "True or False"),
        (plain, {"timeout": 0}, "positive number"),
        (plain, {"summary": "Refund"}, r"takes \(args\)"),
        (untyped, {}, "Annotate it"),
        (variadic, {}, "Name each argument"),
        (opaque, {}, "Use plain types"),
        (unresolved, {}, "Missing"),
        (generator, {}, "ctx.progress"),
        ("read", {}, "by keyword"),
    ],
)
def test_mistake_in_a_declaration_names_its_fix(fn, declarations, words):
    with pytest.raises(DeclarationError, match=words):
        tool(fn, **declarations)


def test_mistakes_in_a_subclass_name_their_fix():
    class Misspelt(PayBack):
        concent = "always"

    class Bodiless(Tool):
        pass

    class Forgetful(PayBack):
        def __init__(self):
            pass

    for cls, words in [(Misspelt, "'consent'"), (Bodiless, "`run`"), (Forgetful, "super")]:
        with pytest.raises(DeclarationError, match=words):
            as_tool(cls)


def test_summary_gets_typed_values_and_never_raises():
    @tool(summary=lambda args: f"Share {100 / args['amount']:.2f}")
    def share(amount: Decimal): ...

    assert share.summarize({"amount": "8"}) == "Share 12.50"
    assert share.summarize({"amount": "0"}) is None
    assert share.summarize({"nonsense": 1}) is None
