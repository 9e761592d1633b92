"""What the assistant can do at the desk. Every query is scoped by `ctx.owner`, the company."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import update

from envoy_flask import (
    Block,
    Diff,
    Invalid,
    Note,
    NotFound,
    Tool,
    ToolContext,
    ToolError,
    Toolset,
    tool,
)

from .models import Order, Payment, db


@tool(access="read")
def find_order(ctx: ToolContext, order_id: int) -> dict[str, str]:
    """Look up an order by its number."""
    order = _order(ctx, order_id)
    facts = ("customer", "item", "total", "refunded", "status")
    return {name: str(getattr(order, name)) for name in facts}


class RefundFacts(BaseModel):
    customer: str
    refunded_in_all: Decimal
    """With this refund. Several small ones must not pass where one large one may not."""


def _refund_facts(ctx: ToolContext, args: dict[str, Any]) -> RefundFacts:
    order = _order(ctx, args["order_id"])
    return RefundFacts(customer=order.customer, refunded_in_all=order.refunded + args["amount"])


def _show_refund(ctx: ToolContext, args: dict[str, Any]) -> list[Block]:
    order = _order(ctx, args["order_id"])
    left = order.total - order.refunded
    if args["amount"] > left:
        raise Invalid(f"At most ${left:,} of this order is left to refund.")
    return [
        Diff("Left to refund", f"${left:,.2f}", f"${left - args['amount']:,.2f}"),
        Note("Order", f"{order.item}, for {order.customer}"),
    ]


@tool(
    permit=lambda ctx: "support" in ctx.roles,
    consent="always",
    facts=_refund_facts,
    default_rules={
        "finance": {
            "when": [{"field": "facts.refunded_in_all", "op": ">", "value": 500}],
            "approver": "finance",
            "message": "Refunding this much of an order needs finance.",
        }
    },
    preview=_show_refund,
    serial=lambda ctx, args: args["order_id"],
    grantable="amount",
    verify=lambda ctx, args: db.session.get(Payment, ctx.call_id) is not None,
    targets=["order_id"],
    summary=lambda args: f"Refund ${args['amount']:,.2f} of order {args['order_id']}",
)
def refund_order(
    ctx: ToolContext, order_id: int, amount: Annotated[Decimal, Field(gt=0, decimal_places=2)]
) -> str:
    """Pay an order back, whole or in part. The amount is in dollars."""
    order = _order(ctx, order_id)
    left = order.total - order.refunded
    refunded = Order.refunded_cents + int(amount * 100)
    # The database checks too, since another refund may be running at this moment.
    pay = update(Order).where(Order.id == order.id, refunded <= Order.total_cents)
    if amount > left or not db.session.scalar(
        pay.values(refunded_cents=refunded).returning(Order.id)
    ):
        raise ToolError(f"At most ${left:,} of this order is left to refund.")
    db.session.add(Payment(call_id=ctx.call_id, order_id=order.id, cents=int(amount * 100)))
    db.session.commit()
    return f"Refunded ${amount:,.2f} to {order.customer}."


@tool(access="read", public=True)
def returns_policy() -> str:
    """The rules on returns and refunds."""
    return "Anything can be returned within 30 days for a full refund."


def _order(ctx: ToolContext, order_id: int) -> Order:
    order = db.session.scalar(Order.of(ctx.owner).filter_by(id=order_id))
    if order is None:
        raise NotFound(f"There is no order {order_id}.")
    return order


TOOLS: list[Tool] = [find_order, refund_order, returns_policy]
TOOLSET = Toolset("desk", description="You help a support agent with orders.", tools=TOOLS)
