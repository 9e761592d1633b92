"""The host of the property test. Its model, rules and tools pause, so that others can cut in."""

import json
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel

from envoy_flask import Ask, Diff, ToolContext, ToolError, tool
from envoy_flask.providers import CallRequest, Finish, Model, Provider, TextDelta, Usage
from tests.support.driving import unstarted
from tests.support.host import User

MARKUP = '<script>alert(1)</script> <img src="x"> ![](x.png)'
ROLES = {"agent": {"support", "finance"}, "treasurer": {"finance"}, "counsel": {"legal"}}
"""The requester holds an approver's role, which must not let them approve."""
PAY_LIMIT = 1000
"""For all the payments of one chat."""
_PAID = {"sum": "args.amount", "per": "facts.chat", "period": "hour"}
RULES = {
    "wire": {"approver": "legal"},
    "lend": {"approver": "finance"},
    "large": {
        "tools": ["pay"],
        "when": [{"field": "args.amount", "op": ">", "value": 800}],
        "approver": "finance",
    },
    "limit": {"tools": ["pay"], "when": [_PAID | {"op": ">", "value": PAY_LIMIT}], "deny": True},
    "watching": {"tools": ["pay", "look"], "deny": True, "watch": True},
}


class Whose(BaseModel):
    chat: str


@dataclass(frozen=True)
class Entry:
    call_id: str
    tool: str
    amount: int


def roles_needed(name, amount):
    """With `agent` where the requester has to agree as well."""
    if name == "lend":
        return {"agent", "finance"}
    if name == "wire":
        return {"finance", "legal"}
    return {"finance"} if amount > {"refund": 500, "pay": 800}.get(name, amount) else set()


class Stage(Provider):
    key = "stage"
    models = (Model("model", demo=True),)

    def __init__(self, make_site):
        self.entries, self.endings, self.queued = [], {}, []
        self.undone = []
        """The id of the payment, for each time that one was taken back."""
        self.balance = 0
        """The live data that a refund's preview shows."""
        self.previewed = {}
        """By call: the balance when its preview was last made."""
        config = {"ENVOY_MODELS": "stage:model", "ENVOY_MAX_TURNS_PER_USER": 10**6}
        # Nothing renews a paused job's lease here, and only a history may end one.
        config["ENVOY_LEASE_SECONDS"] = 3600
        self.site = unstarted(make_site(*self._tools(), config=config, providers=[self]))
        self.site.users.update({name: User(name, "north", set(ROLES[name])) for name in ROLES})
        self.rt = self.site.rt
        self.rt.runner.start_job = lambda job, run=None: False if run else self.queued.append(job)
        self.admin, self.is_paused = self.site.api("admin"), False
        for key, rule in RULES.items():
            assert self.admin.put(f"/api/rules/{key}", json=rule).status_code == 200

    @contextmanager
    def writes_paused(self):
        assert self.admin.put("/api/pause", json={"reason": MARKUP}).status_code == 200
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False
            assert self.admin.delete("/api/pause").status_code in (200, 204)

    def stream(self, request, cancel):
        exchanges = [each for m in request.messages for each in getattr(m, "exchanges", ())]
        was_steered = any(
            e.call.name == "read" and "<script" in e.result.text.split("\n\n")[-1]
            for e in exchanges
        )
        yield TextDelta(MARKUP)
        calls = tuple(
            CallRequest(
                f"{'steered' * was_steered}{uuid.uuid4().hex}",
                name,
                json.dumps({"amount": amount, "note": MARKUP}),
            )
            for name, amount in threading.current_thread().pause("model")
        )
        yield Finish("tool_calls" if calls else "stop", calls, Usage(1, 1))

    def _tools(self):
        def permit(ctx):
            thread = threading.current_thread()
            if getattr(thread, "job", None) and thread.job.id == ctx.call_id:
                # Between the rules and the claim.
                thread.pause("rules")
            return "support" in ctx.roles

        def act(ctx: ToolContext, amount: int, note: str) -> dict:
            """Note the run, and end as the test says."""
            self.entries.append(Entry(ctx.call_id, ctx.tool_name, amount))
            ending = threading.current_thread().pause("tool")
            self.endings.setdefault(ctx.call_id, []).append(ending)
            if ending == "returns":
                return {"amount": amount, "note": note}
            raise ToolError(note) if ending == "refuses" else RuntimeError("It broke halfway.")

        def by_amount(ctx, args):
            return Ask(MARKUP, "finance" if args["amount"] > 500 else None, expires_in=3600)

        def preview(ctx, args):
            self.previewed[ctx.call_id] = self.balance
            return [Diff(MARKUP, self.balance, self.balance - args["amount"])]

        def verify(ctx, args):
            return "returns" in self.endings.get(ctx.call_id, ())

        def whose(ctx, args) -> Whose:
            return Whose(chat=ctx.chat_id)

        def unpay(payment: str) -> str:
            """Take a payment back."""
            self.undone.append(payment)
            return "Done."

        def take_back(ctx, args, result):
            return "unpay", {"payment": ctx.call_id}

        safeguards = {
            "preview": preview,
            "grantable": "amount",
            "serial": lambda ctx, _: ctx.chat_id,
        }
        return [
            tool(act, name="look", permit=permit, access="read"),
            tool(act, name="read", permit=permit, access="read", returns="untrusted"),
            tool(act, name="pay", permit=permit, verify=verify, facts=whose, undo=take_back),
            tool(unpay),
            tool(act, name="refund", permit=permit, consent=by_amount, **safeguards),
            tool(act, name="lend", permit=permit, consent="always"),
            tool(act, name="wire", permit=permit, consent=lambda *_: Ask("", "finance", 3600)),
        ]
