"""Envoy's whole policy: whether a call is denied, needs an account, asks people, or runs.

`decide` is pure. It runs no plugin's code and reads no database: `calls/gathering.py` does that
beforehand, and `calls/applying.py` acts on the verdict. `gate_values.py` has what goes in and out,
and `matching.py` says which of the admins' rules a call meets.
"""

from collections.abc import Sequence
from dataclasses import replace

from envoy_flask.tools import matching
from envoy_flask.tools.gate_values import (
    REQUESTER,
    Approval,
    AskFirst,
    Consent,
    Declared,
    Demand,
    Deny,
    Grounds,
    Request,
    Run,
    Standing,
    Verdict,
)
from envoy_flask.tools.rules import Rule

UNSEEN = "whatever the agent has read"
"""The mark of an outside agent that is not trusted."""
UNCERTAIN = (
    "An earlier call of this tool in this chat may or may not have acted. "
    "Check what happened before it runs again."
)
REPEAT = (
    "The agent made this same call shortly before, and it ran (call {}). "
    "Other writes followed. Approve only if it should run a second time."
)
NEW_FACTS = "A fact that a rule reads has changed since it was approved, so it asks again."
DELAYED = (
    "This call was queued for a long time. If the database was restored meanwhile, "
    "it may have run already. Check that it is still wanted."
)


def decide(request: Request, rules: Sequence[Rule], standing: Standing) -> Verdict:
    """`rules` are the admins' rules on the call's tool. They only tighten, so any order will do."""
    if denial := refusal(request, rules, standing):
        return denial
    if standing.pause and acts(request.tool, rules):
        return Deny(standing.pause, "pause")
    if request.lacks:
        return request.lacks

    grounds = matching.grounds_of(request, rules, standing.totals)
    if denial := _denial_by_rule(rules, grounds):
        return denial
    consent = _consent(request, _demands(request, rules, grounds, standing), standing)
    if consent.demands and request.is_visitor:
        return Deny("The call needs approval, which a visitor cannot give.", "visitor")
    if _voids_approvals(consent, standing):
        if standing.approvals and has_new_facts(consent, standing.consent):
            consent = replace(consent, demands=(*consent.demands, Demand(NEW_FACTS, rule="facts")))
        return AskFirst(consent, True, grounds)
    is_agreed = not awaited(consent, standing.approvals, request.user_id)
    is_granted = not is_agreed and bool(consent.grantable and standing.grant_id)
    if not (is_agreed or is_granted):
        return AskFirst(consent, False, grounds)
    grant_id = standing.grant_id if is_granted else None
    return Run(consent, grant_id, grounds, matching.shares(request, rules))


def refusal(request: Request, rules: Sequence[Rule], standing: Standing) -> Deny | None:
    """The denials that hold whatever the arguments. A tool that gets one is not offered."""
    tool, place = request.tool, "chat" if request.has_chat else "caller"
    if request.lost_access:
        return request.lost_access
    if not tool.is_in_toolset:
        return Deny(f"The tool is not in this {place}'s toolset.", "toolset")
    if not _holds_one(request, request.toolset_roles):
        return Deny(f"The toolset is limited to {_named(request.toolset_roles)}.", "toolset")
    if not tool.is_configured:
        return Deny("The tool's plugin is not configured.", "settings")
    if tool.is_changed:
        reason = "The tool's server has changed it, and an operator has yet to accept that."
        return Deny(reason, "pinned")
    if request.is_visitor and (denial := _refusal_of_visitor(request, rules, standing)):
        return denial
    if request.read_only and tool.writes:
        return Deny("The tool writes, and this chat is read-only.", "read_only")
    if tool.runs_on_client and not request.has_client:
        return Deny("The tool is only for chats that were made through the API.", "client")
    barring = [rule for rule in rules if not rule.when and (rule.deny or rule.roles)]
    return _denial_by_rule(barring, matching.grounds_of(request, barring, {})) or request.objection


def acts(tool: Declared, rules: Sequence[Rule]) -> bool:
    """Whether it writes, or sends its arguments out of the company."""
    return tool.writes or tool.sends or any(rule.sends for rule in rules)


def _denial_by_rule(rules: Sequence[Rule], grounds: Grounds) -> Deny | None:
    if not (denials := grounds.enforced("denied")):
        return None
    limits = {rule.key for rule in rules if rule.is_hourly_limit}
    kind = "hourly_limit" if all(match.key in limits for match in denials) else "admin_rule"
    return Deny(" ".join(dict.fromkeys(match.message for match in denials)), kind, grounds=grounds)


def _refusal_of_visitor(request: Request, rules: Sequence[Rule], standing: Standing) -> Deny | None:
    enforced = [rule for rule in rules if not rule.watch]
    if not request.tool.public or any(rule.roles for rule in enforced):
        return Deny("The tool is not open to visitors.", "visitor")
    if request.tool.may_ask or any(rule.asks for rule in enforced):
        return Deny("The tool may need approval, which a visitor cannot give.", "visitor")
    if standing.is_uncertain:
        return Deny("An earlier call of the tool may or may not have acted.", "uncertain")
    return None


def _demands(
    request: Request, rules: Sequence[Rule], grounds: Grounds, standing: Standing
) -> tuple[Demand, ...]:
    found = list(request.demands)
    for match in grounds.enforced("asked"):
        rule = next(rule for rule in rules if rule.key == match.key)
        asked = Demand(match.message, rule="admin_rule", key=match.key, basis=match.basis)
        if rule.always_ask:
            found.append(asked)
        found += [replace(asked, approver=role) for role in rule.approvers]
    if standing.is_uncertain:
        found.append(Demand(UNCERTAIN, rule="uncertain"))
    if standing.repeats:
        found.append(Demand(REPEAT.format(standing.repeats), rule="repeat"))
    if standing.is_delayed and request.tool.writes:
        found.append(Demand(DELAYED, rule="delayed"))
    is_vouched = request.tool.has_targets and request.is_vouched
    if request.mark and acts(request.tool, rules) and not is_vouched:
        found.append(Demand(_why_marked(request.mark), rule="untrusted"))
    return tuple(found)


def _consent(request: Request, demands: tuple[Demand, ...], standing: Standing) -> Consent:
    """Who has to agree, and what they are to be shown."""
    shown = standing.consent
    consent = Consent(demands, request.preview or shown.preview, unstaffed=request.unstaffed)
    consent = replace(consent, two_people=standing.two_people and len(consent.roles) > 1)
    if request.preview and shown.preview and request.preview.digest != shown.preview.digest:
        changed = (Demand("What this call would do has changed.", rule="preview"),)
        demands = demands or shown.demands or changed
        return replace(consent, demands=demands, stale_preview=shown.preview)
    # A grant stands in for the tool's own question, and for no other.
    if [demand.rule for demand in demands] == ["consent"]:
        return replace(consent, grantable=request.tool.grantable)
    return consent


def _voids_approvals(consent: Consent, standing: Standing) -> bool:
    """Whether approvers saw another effect or other facts, or not that it may have happened."""
    is_unwarned = consent.has("uncertain") and not standing.consent.has("uncertain")
    is_news = is_unwarned or has_new_facts(consent, standing.consent) or consent.has("delayed")
    return bool(consent.stale_preview or (standing.approvals and is_news))


def has_new_facts(consent: Consent, shown: Consent) -> bool:
    seen = {demand.key: demand.basis for demand in shown.demands}
    return any(seen.get(each.key, each.basis) != each.basis for each in consent.demands)


def awaited(consent: Consent, approvals: Sequence[Approval], requester_id: str | None) -> list[str]:
    """Whose turn it is to approve: first `REQUESTER`, then the roles. Empty once all have."""
    roles = consent.roles
    # A question that names nobody, such as a mark's, is served by whoever is asked anyway. So is
    # the tool's own where an approver's edit has left no role to ask.
    personal = ("consent", "admin_rule") if roles else ("admin_rule",)
    asks_requester = any(not each.approver and each.rule in personal for each in consent.demands)
    if asks_requester and all(each.user_id != requester_id for each in approvals):
        return [REQUESTER]
    if not roles:
        return [REQUESTER] if consent.demands and not approvals else []
    given = [each for each in approvals if each.role in roles]
    missing = [role for role in roles if all(each.role != role for each in given)]
    if consent.two_people and len({each.user_id for each in given}) == 1:
        # Whoever holds both roles counts for the one that the second person does not hold.
        return missing or roles
    return missing


def _holds_one(request: Request, roles: frozenset[str]) -> bool:
    return not roles or not roles.isdisjoint(request.roles)


def _named(roles: frozenset[str]) -> str:
    return f"the role {' or '.join(sorted(roles))}"


def _why_marked(mark: str) -> str:
    if mark == UNSEEN:
        return "An outside agent asks, and Envoy cannot see what it has read."
    return f"The model has read outsiders' text, in {mark}, which may have steered this call."
