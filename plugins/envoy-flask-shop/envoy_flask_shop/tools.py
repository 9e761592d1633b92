"""The shop's tools. Their names start with `shop_`, so they cannot clash with yours."""

import csv
import io
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, Field

from envoy_flask import Ask, Block, Diff, File, Note, Result, ToolContext, tool
from envoy_flask_shop.orders import (
    MESSAGES,
    Order,
    Refund,
    Status,
    all_orders,
    has_paid,
    left_after,
    one_order,
    pay_back,
    recall,
    recallable,
)

Dollars = Annotated[Decimal, Field(gt=0, lt=1_000_000, decimal_places=2, description="US dollars")]


@tool(name="shop_list_orders", access="read")
def list_orders(ctx: ToolContext, status: Status | None = None) -> list[Order]:
    """List the orders, newest first, or only those with one status."""
    return [order for order in all_orders(ctx.owner) if status in (None, order.status)]


@tool(name="shop_find_order", access="read", returns="trusted")
def find_order(ctx: ToolContext, order_id: int) -> Order:
    """Look up an order by its number."""
    return one_order(ctx.owner, order_id)


@tool(name="shop_read_message", access="read", returns="untrusted")
def read_message(order_id: int) -> str:
    """Read what the customer wrote about an order."""
    return MESSAGES.get(order_id, "The customer has not written.")


@tool(name="shop_returns_policy", access="read", public=True)
def returns_policy() -> str:
    """Read the shop's policy on returns."""
    return "Anything can be returned within 30 days of delivery. Refunds take up to five days."


class RefundFacts(BaseModel):
    """What an admin's rules can read of a refund, beside its arguments."""

    customer: str
    status: Status
    order_total: Decimal
    refunded_in_all: Decimal
    """With this refund. Several small ones must not pass where one large one may not."""


def refund_facts(ctx: ToolContext, args: dict[str, Any]) -> RefundFacts:
    order = one_order(ctx.owner, args["order_id"])
    return RefundFacts(
        customer=order.customer,
        status=order.status,
        order_total=order.total,
        refunded_in_all=order.refunded + args["amount"],
    )


def describe_refund(args: dict[str, Any]) -> str:
    amount = f"${args['amount']:,.2f}".removesuffix(".00")
    return f"Refund {amount} of order {args['order_id']}"


def show_refund(ctx: ToolContext, args: dict[str, Any]) -> list[Block]:
    order = one_order(ctx.owner, args["order_id"])
    before, after = order.total - order.refunded, left_after(order, args["amount"])
    return [
        Diff("Left to refund", f"${before:,.2f}", f"${after:,.2f}"),
        Note("Order", f"{order.item}, {order.status}, for {order.customer}"),
    ]


def take_back(ctx: ToolContext, args: dict[str, Any], result: Any) -> tuple[str, dict[str, Any]]:
    return "shop_recall_refund", {"order_id": args["order_id"], "refund_id": ctx.call_id}


@tool(
    name="shop_refund",
    permit=lambda ctx: "support" in ctx.roles or "admin" in ctx.roles,
    consent=lambda ctx, args: Ask("A refund pays money out."),
    facts=refund_facts,
    default_rules={
        "finance": {
            "when": [{"field": "facts.refunded_in_all", "op": ">", "value": 500}],
            "approver": "finance",
            "message": "Refunding this much of an order needs finance.",
        }
    },
    summary=describe_refund,
    preview=show_refund,
    # The facts are read again as each call starts, and should then count the one before.
    serial=lambda ctx, args: args["order_id"],
    grantable="amount",
    verify=lambda ctx, args: has_paid(ctx.call_id),
    undo=take_back,
    targets=["order_id"],
    timeout=45,
)
def refund(ctx: ToolContext, order_id: int, amount: Dollars, reason: str | None = None) -> Refund:
    """Pay an order back, whole or in part."""
    return pay_back(ctx.owner, order_id, amount, reason or "", key=ctx.call_id)


def show_recall(ctx: ToolContext, args: dict[str, Any]) -> list[Block]:
    before = one_order(ctx.owner, args["order_id"]).refunded
    after = before - recallable(ctx.owner, args["order_id"], args["refund_id"])
    return [Diff("Refunded", f"${before:,.2f}", f"${after:,.2f}")]


@tool(
    name="shop_recall_refund",
    permit=lambda ctx: "support" in ctx.roles or "admin" in ctx.roles,
    consent=lambda ctx, args: Ask("The customer will not get this refund."),
    summary=lambda args: f"Recall a refund of order {args['order_id']}",
    preview=show_recall,
    serial=lambda ctx, args: args["order_id"],
)
def recall_refund(ctx: ToolContext, order_id: int, refund_id: str) -> Order:
    """Recall a refund that was a mistake. People do this with the refund's Undo button."""
    return recall(ctx.owner, order_id, refund_id)


@tool(name="shop_export_customers", access="read", permit=lambda ctx: "privacy" in ctx.roles)
def export_customers(ctx: ToolContext) -> Result[dict[str, int]]:
    """Export the list of customers as a CSV file."""
    customers = sorted({order.customer for order in all_orders(ctx.owner)})
    text = io.StringIO()
    csv.writer(text).writerows([name] for name in ["customer", *customers])
    file = File(text.getvalue().encode(), "text/csv", "customers.csv")
    return Result({"customers": len(customers)}, files=[file])
