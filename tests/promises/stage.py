"""The host of the property test. Its model, rules and tools pause, so that others can cut in."""

import json
import threading
import uuid
from dataclasses import dataclass

from envoy_flask import Ask, Diff, ToolContext, ToolError, tool
from envoy_flask.providers import CallRequest, Finish, Model, Provider, TextDelta, Usage
from tests.support.driving import unstarted
from tests.support.host import User

MARKUP = '<script>alert(1)</script> <img src="x"> ![](x.png)'
ROLES = {"agent": {"support", "finance"}, "treasurer": {"finance"}, "counsel": {"legal"}}
"""The requester holds an approver's role, which must not let them approve."""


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
    return {"finance"} if name == "refund" and amount > 500 else set()


class Stage(Provider):
    key = "stage"
    models = (Model("model", demo=True),)

    def __init__(self, make_site):
        self.entries, self.endings, self.queued = [], {}, []
        self.balance = 0
        """The live data that a refund's preview shows."""
        self.previewed = {}
        """By call: the balance when its preview was last made."""
        config = {"ENVOY_MODELS": "stage:model", "ENVOY_MAX_TURNS_PER_USER": 10**6}
        self.site = unstarted(make_site(*self._tools(), config=config, providers=[self]))
        self.site.users.update({name: User(name, "north", set(ROLES[name])) for name in ROLES})
        self.rt = self.site.rt
        self.rt.runner.offer = self.queued.append
        assert self.site.api("admin").put("/api/rules/wire", json={"approver": "legal"}).json
        assert self.site.api("admin").put("/api/rules/lend", json={"approver": "finance"}).json

    def stream(self, request, cancel):
        exchanges = [each for m in request.messages for each in getattr(m, "exchanges", ())]
        was_steered = any(e.call.name == "read" and "<script" in e.result.text for e in exchanges)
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

        safeguards = {
            "preview": preview,
            "grantable": "amount",
            "serial": lambda ctx, _: ctx.chat_id,
        }
        return [
            tool(act, name="look", permit=permit, access="read"),
            tool(act, name="read", permit=permit, access="read", returns="untrusted"),
            tool(act, name="pay", permit=permit, verify=verify),
            tool(act, name="refund", permit=permit, consent=by_amount, **safeguards),
            tool(act, name="lend", permit=permit, consent="always"),
            tool(act, name="wire", permit=permit, consent=lambda *_: Ask("", "finance", 3600)),
        ]
