"""A shop whose tools declare facts and leave every threshold to the admins' rules."""

import threading
from dataclasses import dataclass
from decimal import Decimal

from pydantic import BaseModel

from envoy_flask import Invalid, Secret, ToolContext, tool
from tests.support.shop import outcome

DAILY = {"sum": "facts.amount", "per": "person", "period": "day", "op": ">", "unit": "$"}


class OrderFacts(BaseModel):
    amount: Decimal
    customer: str
    card: Secret[str] = "4111-1111"


@dataclass
class Order:
    amount: Decimal
    customer: str = "c1"


class Retail:
    """Order N is worth N dollars and belongs to `c1`, unless `orders` says otherwise."""

    def __init__(self):
        self.orders, self.cancelled = {}, []
        self.release = threading.Event()
        self.release.set()

    def facts(self, ctx, args) -> OrderFacts:
        order = self.orders.get(args["order"]) or Order(Decimal(args["order"]))
        return OrderFacts(amount=order.amount, customer=order.customer)

    def tools(self, **declared):
        @tool(facts=self.facts, **declared)
        def cancel(order: int, ending: str = "ok") -> str:
            """Cancel an order and refund it."""
            self.release.wait(60)
            if ending == "fails":
                raise Invalid("The order has shipped.")
            if ending == "breaks":
                raise RuntimeError("The bank hung up.")
            self.cancelled.append(order)
            return "Cancelled."

        @tool(access="read")
        def identify(ctx: ToolContext, customer: str) -> str:
            """Note who is calling."""
            ctx.state.update(customer=customer, api_token="tok-12345")
            return "Noted."

        return cancel, identify


def cancel(order, **more):
    return "cancel", {"order": order} | more


def over(amount):
    return [{"field": "facts.amount", "op": ">", "value": amount}]


def save_rule(site, key, **rule):
    answer = site.api("admin").put(f"/api/rules/{key}", json={"tools": ["cancel"]} | rule)
    assert answer.status_code == 200, answer.text


def statuses(api, *calls):
    return [outcome(api, call)["status"] for call in calls]
