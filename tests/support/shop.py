"""Orders in memory, with a refund that declares every safeguard."""

import threading
from collections import defaultdict
from decimal import Decimal

from envoy_flask import Ask, Diff, Invalid, Note, NotFound, ToolContext, tool
from tests.support.waiting import until


class Shop:
    def __init__(self):
        self.refunded = defaultdict(Decimal)
        self.paid, self.remark = [], "Scratched"
        self.may_go_on = threading.Event()
        self.may_go_on.set()

    def preview(self, ctx, args):
        if args["order"] == 404:
            raise NotFound("There is no order 404.")
        left = 1000 - self.refunded[args["order"]]
        if args["amount"] > left:
            raise Invalid(f"Only {left} is left.")
        return [Diff("Left", left, left - args["amount"]), Note("Remark", self.remark)]

    def consent(self, ctx, args):
        in_all = self.refunded[args["order"]] + args["amount"]
        return Ask(f"{in_all} in all", "finance" if in_all > 500 else None)

    def refund(self, **declared):
        def refund(ctx: ToolContext, order: int, amount: Decimal) -> dict:
            """Pay back."""
            self.paid.append((order, amount))
            self.may_go_on.wait(60)
            self.refunded[order] += amount
            return {"refunded": str(amount)}

        usual = {"consent": self.consent, "preview": self.preview, "grantable": "amount"}
        return tool(refund, **usual | {"serial": lambda ctx, args: args["order"]} | declared)


def refund(amount, order=1):
    return "refund", {"order": order, "amount": amount}


def make_call(api, call, **options):
    """A call with no chat, as it is just after it was made."""
    body = {"toolset": "test", "tool": call[0], "arguments": call[1]}
    answer = api.post("/api/calls", json=body, **options)
    assert answer.status_code == 201, answer.text
    return answer.json


def at_rest(api, call):
    """The call, once it has settled or waits for a person."""
    path = f"/api/calls/{call['id']}"
    return until(lambda: (now := api.get(path).json)["status"] not in ("queued", "running") and now)


def outcome(api, call):
    return at_rest(api, make_call(api, call))
