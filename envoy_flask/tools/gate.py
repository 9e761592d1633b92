"""The one place that decides whether a tool may be called, and who must agree first.

`refusal` is asked when tools are offered and again just before a call runs. `demands` is asked
once the arguments are known, and again at the claim. A rule that cannot answer denies.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from envoy_flask.text import storable
from envoy_flask.tools.context import Ask, ToolContext, Unconfigured
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.errors import Forbidden, Invalid, log_fault
from envoy_flask.tools.linting import accepts
from envoy_flask.tools.masking import redact, secrets_of

UNSEEN = "whatever the agent has read"
"""The mark of an outside agent that is not trusted."""
UNCERTAIN = (
    "An earlier call of this tool in this chat may or may not have acted. "
    "Check what happened before it runs again."
)
DELAYED = (
    "This call was queued for a long time. If the database was restored meanwhile, "
    "it may have run already. Check that it is still wanted."
)


@dataclass(frozen=True)
class Rule:
    """An admin's tightening of one tool. An approver implies asking."""

    always_ask: bool = False
    roles: frozenset[str] = frozenset()
    approver: str | None = None
    untrusted: bool = False
    sends: bool = False

    @property
    def asks(self) -> bool:
        return self.always_ask or bool(self.approver)


@dataclass(frozen=True)
class Policy:
    """All that bears on a tool in one chat, besides its own declaration."""

    rule: Rule = field(default_factory=Rule)
    read_only: bool = False
    visitor: bool = False
    client: bool = False
    """The chat was made through the API, so somebody is there to run a tool with no body."""
    uncertain: bool = False
    """A call of this tool in this chat is `unknown`, and nobody has recorded what happened."""
    is_delayed: bool = False
    """The call is a write that has been queued for longer than `ENVOY_MAX_QUEUE_SECONDS`."""
    veto: Callable[[Tool, ToolContext], object] | None = None
    """The host's `authorize_tool`."""
    is_changed: bool = False
    """The tool is pinned, and its server has changed it."""
    mark: str | None = None
    """The outsiders' text that had been read when the call was written."""
    vouched: bool = False
    """Under a mark: the call's targets, numbers and links are all vouched for."""


@dataclass(frozen=True)
class Denial:
    reason: str
    rule: str
    broken: bool = False
    """The rule raised or gave no answer."""


@dataclass(frozen=True)
class Demand:
    """One consent that a call needs: from the role `approver`, or else the person chatting."""

    reason: str
    approver: str | None = None
    expires_in: float | None = None
    rule: str = "consent"


def refusal(tool: Tool, ctx: ToolContext, policy: Policy) -> Denial | None:
    """Why this person may not call this tool in this chat, or None if they may."""
    if isinstance(ctx.settings, Unconfigured):
        return Denial("The tool's plugin is not configured.", "settings")
    if policy.is_changed:
        reason = "The tool's server has changed it, and an operator has yet to accept that."
        return Denial(reason, "pinned")
    if policy.visitor:
        if denial := _visitor_refusal(tool, policy):
            return denial
    elif ctx.user is None:
        return Denial("The tool is only for people who are signed in.", "permit")
    if policy.read_only and tool.access != "read":
        return Denial("The tool writes, and this chat is read-only.", "read_only")
    if tool.runs_on_client and not policy.client:
        return Denial("The tool is only for chats that were made through the API.", "client")
    if policy.rule.roles and policy.rule.roles.isdisjoint(ctx.roles):
        roles = " or ".join(sorted(policy.rule.roles))
        return Denial(f"An admin has limited the tool to the role {roles}.", "admin_rule")

    if tool.permit is not None:
        permitted = _consult(
            "permit", tool, ctx, tool.permit, (ctx,) if accepts(tool.permit, ctx) else ()
        )
        if permitted is not True:
            return permitted or Denial("This person is not permitted to use the tool.", "permit")
    if policy.veto is not None:
        allowed = _consult("host", tool, ctx, policy.veto, (tool, ctx))
        if allowed is not True:
            return allowed or Denial("The application does not allow the tool here.", "host")
    return None


def demands(
    tool: Tool, ctx: ToolContext, args: dict[str, Any], policy: Policy
) -> tuple[Demand, ...] | Denial:
    """Every consent that a call with these stored arguments needs. Empty if it needs none."""
    own = _own_demand(tool, ctx, args)
    if isinstance(own, Denial):
        return own
    found = [own] if own else []
    if policy.rule.always_ask and policy.rule.approver:
        found.append(Demand("An admin requires the requester to agree first.", rule="admin_rule"))
    if policy.rule.asks:
        reason = "An admin requires approval for this tool."
        found.append(Demand(reason, policy.rule.approver or None, rule="admin_rule"))
    if policy.uncertain:
        found.append(Demand(UNCERTAIN, rule="uncertain"))
    if policy.is_delayed:
        found.append(Demand(DELAYED, rule="delayed"))
    if policy.mark and acts(tool, policy.rule) and not (policy.vouched and tool.safeguards.targets):
        found.append(Demand(_why_marked(policy.mark), rule="untrusted"))
    if found and policy.visitor:
        return Denial("The call needs approval, which a visitor cannot give.", "visitor")
    return tuple(found)


def acts(tool: Tool, rule: Rule) -> bool:
    """Whether it writes, or sends its arguments out of the company."""
    return tool.access == "write" or tool.safeguards.sends or rule.sends


def _why_marked(mark: str) -> str:
    if mark == UNSEEN:
        return "An outside agent asks, and Envoy cannot see what it has read."
    return f"The model has read outsiders' text, in {mark}, which may have steered this call."


def _visitor_refusal(tool: Tool, policy: Policy) -> Denial | None:
    if not tool.public or policy.rule.roles:
        return Denial("The tool is not open to visitors.", "visitor")
    if tool.may_ask or policy.rule.asks:
        return Denial("The tool may need approval, which a visitor cannot give.", "visitor")
    if policy.uncertain:
        return Denial("An earlier call of the tool may or may not have acted.", "uncertain")
    return None


def _own_demand(tool: Tool, ctx: ToolContext, args: dict[str, Any]) -> Demand | Denial | None:
    answer: bool | Ask | Denial = tool.may_ask
    secrets = tool.secrets(args)
    if callable(tool.consent):
        try:
            values = tool.load(args)
        except Invalid as error:
            return Denial(str(error), "consent")
        answer = _consult("consent", tool, ctx, tool.consent, (ctx, values), secrets)
    if isinstance(answer, Ask):
        hidden = [*secrets, ctx.credential or ""]
        return Demand(storable(redact(answer.reason, hidden)), answer.approver, answer.seconds)
    if isinstance(answer, Denial):
        return answer
    return Demand("This tool asks before it runs.") if answer else None


def _consult(
    rule: str,
    tool: Tool,
    ctx: ToolContext,
    fn: Callable[..., object],
    arguments: tuple[object, ...],
    secrets: list[str] | None = None,
) -> Any:
    """A rule's answer, or a `Denial` where it raised or gave something that is no answer."""
    try:
        with ctx.as_host():
            answer = fn(*arguments)
        if isinstance(answer, bool) or (rule == "consent" and isinstance(answer, Ask)):
            return answer
        if inspect.iscoroutine(answer):
            answer.close()
        raise TypeError(f"A rule must return True or False, not {type(answer).__name__}.")
    except BaseException as error:
        hidden = [*(secrets or ()), *secrets_of(ctx.settings), ctx.credential or ""]
        if isinstance(error, Forbidden):
            return Denial(storable(redact(str(error), hidden)), rule)
        reference = log_fault(f"The {rule} rule of tool {tool.name}", error, hidden)
        reason = f"A rule could not decide, so it denies (reference {reference})."
        return Denial(reason, rule, broken=True)
