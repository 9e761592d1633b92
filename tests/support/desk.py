"""Tools for the turn's tests, which note each time that they really run."""

import threading
from decimal import Decimal

from envoy_flask import Ask, ToolContext, tool
from tests.support.provider_server import Reply


class Desk:
    def __init__(self):
        self.runs = []
        self.context = None
        self.entered = threading.Event()
        self.release = threading.Event()

    def ran(self, name):
        return [arguments for tool_name, arguments in self.runs if tool_name == name]

    def lookup(self, **declared):
        def lookup(order: int) -> dict:
            """Look an order up."""
            self.runs.append(("lookup", order))
            return {"order": order}

        return tool(lookup, **{"access": "read"} | declared)

    def refund(self, **declared):
        def refund(amount: Decimal, note: str = "none") -> dict:
            """Pay money back."""
            self.runs.append(("refund", amount))
            return {"refunded": str(amount)}

        return tool(refund, **{"consent": "always"} | declared)

    def slow(self, **declared):
        def slow(ctx: ToolContext) -> dict:
            """Run until released."""
            self.runs.append(("slow", ctx.call_id))
            self.context = ctx
            ctx.progress("Halfway")
            self.entered.set()
            self.release.wait(60)
            return {"cancelled": ctx.cancelled}

        return tool(slow, **declared)


def finance_above_500(ctx, args):
    return Ask("More than $500", approver="finance") if args["amount"] > 500 else True


def asks_for(*calls):
    return Reply(calls=list(calls))


def refund_of(amount):
    return "refund", {"amount": amount}


def ledger_of(site, chat_id):
    return site.api("admin").get(f"/api/ledger?chat={chat_id}").json["entries"]
