"""The core's own plugin: the time in a zone, exact arithmetic, and asking the person."""

import ast
import difflib
import operator
from collections.abc import Callable
from datetime import datetime
from decimal import Context, Decimal, Inexact, InvalidOperation
from fractions import Fraction
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, Field

from envoy_flask import Invalid, Question, Tool, ToolContext, Toolset, hookimpl, tool

# Every intermediate value is held to this size, which bounds both time and memory.
MAX_DIGITS = 1000
TOO_LARGE = 10**MAX_DIGITS
ROUNDED_DIGITS = 30
_TYPES = {"text": "string", "number": "number"}
GRAMMAR = "Use only numbers, parentheses and + - * / // % **."


@tool(access="read", public=True, timeout=10)
def current_time(
    zone: Annotated[str, Field(description="An IANA name, as Europe/Paris", max_length=64)] = "UTC",
) -> dict[str, str]:
    """Tell the date and time now in a time zone."""
    zones = {name.lower(): name for name in available_timezones()}
    wanted = zone.strip().replace(" ", "_").lower()
    if wanted not in zones:
        near = [name for name in sorted(zones) if name.endswith(f"/{wanted}")]
        near = near or difflib.get_close_matches(wanted, zones, n=1)
        hint = f"Did you mean {zones[near[0]]}?" if near else "Use an IANA name, as Europe/Paris."
        raise Invalid(f"There is no time zone {zone!r}. {hint}")
    now = datetime.now(ZoneInfo(zones[wanted]))
    return {"zone": zones[wanted], "time": now.isoformat("T", "seconds"), "weekday": f"{now:%A}"}


@tool(access="read", public=True, timeout=10)
def calculate(
    expression: Annotated[str, Field(description="As (19.99 + 5) * 3", max_length=500)],
) -> dict[str, str | bool]:
    """Do exact arithmetic with + - * / // % ** and parentheses. Exponents are whole numbers."""
    source = " ".join(expression.replace("^", "**").split())
    try:
        value = _evaluate(ast.parse(source, mode="eval").body, source)
    except (SyntaxError, ValueError, InvalidOperation, RecursionError, MemoryError):
        raise Invalid(f"That is not an arithmetic expression. {GRAMMAR}") from None
    except ZeroDivisionError:
        raise Invalid("That divides by zero.") from None
    try:
        # A denominator of n digits can need more than 3n decimal places.
        exact = Context(prec=5 * MAX_DIGITS, traps=[Inexact])
        return {"value": f"{exact.divide(value.numerator, value.denominator):f}", "exact": True}
    except Inexact:
        rounded = Context(prec=ROUNDED_DIGITS).divide(value.numerator, value.denominator)
        return {"value": str(rounded), "exact": False, "fraction": str(value)}


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1:
        raise Invalid("An exponent must be a whole number, or the answer would not be exact.")
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if bits * abs(exponent) > TOO_LARGE.bit_length():
        raise _too_large()
    return base**exponent.numerator


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def _evaluate(node: ast.expr, source: str) -> Fraction:
    match node:
        case ast.Constant(value=int() | float()):
            # Read from the text: as a float, 0.1 has already stopped being a tenth.
            number = Decimal(ast.get_source_segment(source, node) or "")
            if abs(number.adjusted()) > MAX_DIGITS:
                raise _too_large()
            value = Fraction(number)
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            value = OPERATORS[type(op)](_evaluate(operand, source))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            value = Fraction(OPERATORS[type(op)](_evaluate(left, source), _evaluate(right, source)))
        case _:
            raise Invalid(f"That is not plain arithmetic. {GRAMMAR}")
    if max(abs(value.numerator), value.denominator) >= TOO_LARGE:
        raise _too_large()
    return value


def _too_large() -> Invalid:
    return Invalid(f"A number in that calculation would have more than {MAX_DIGITS:,} digits.")


class FormField(BaseModel):
    name: str = Field(min_length=1, max_length=64, description="Its key in the answer")
    label: str = Field(default="", max_length=200)
    kind: Literal["text", "number", "choice"] = "text"
    choices: list[Annotated[str, Field(max_length=200)]] = Field(default=[], max_length=30)
    required: bool = True

    def as_schema(self) -> dict[str, Any]:
        if self.kind == "choice" and not self.choices:
            raise Invalid(f"The field {self.name!r} is a choice, so give its choices.")
        kind: dict[str, Any] = (
            {"enum": self.choices} if self.choices else {"type": _TYPES[self.kind]}
        )
        return kind | {"title": self.label or self.name.replace("_", " ").capitalize()}


@tool(access="read", timeout=10, summary=lambda args: args["question"])
def ask_user(
    ctx: ToolContext,
    question: Annotated[str, Field(min_length=1, max_length=2000)],
    fields: Annotated[tuple[FormField, ...], Field(max_length=10)] = (),
) -> dict[str, Any]:
    """Ask the user with a small form, and wait for the answer. With no fields, it is free text."""
    if ctx.answer is not None:
        return {"answer": ctx.answer}
    fields = fields or (FormField(name="answer"),)
    properties = {field.name: field.as_schema() for field in fields}
    if len(properties) < len(fields):
        raise Invalid("Give each field a name of its own.")
    required = [field.name for field in fields if field.required]
    raise Question(question, {"type": "object", "properties": properties, "required": required})


@hookimpl
def envoy_tools() -> list[Tool]:
    return [current_time, calculate, ask_user]


@hookimpl
def envoy_toolsets() -> list[Toolset]:
    description = "Use your tools for the date, the time and any arithmetic. Do not guess them."
    asking = "When you need a choice or a missing fact from the user, ask with ask_user."
    return [
        Toolset("basics", description=description, tools=[current_time, calculate]),
        Toolset("questions", description=asking, tools=[ask_user]),
    ]
