"""What `gate.decide` is given, and the verdicts that it gives. All are plain, frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, Protocol

REQUESTER = ""
"""Stands in for a role where the consent needed is that of the person who asked."""

CallerKind = Literal["chat", "program", "agent", "automation"]


@dataclass(frozen=True)
class Match:
    """An admin's rule that a call has met."""

    key: str
    effect: Literal["denied", "asked"]
    message: str
    """The model gets this too, so it holds none of the call's values."""
    values: dict[str, str] | None = None
    """Each field that the rule read, with its value in words."""
    basis: str = ""
    """A digest of the facts among those."""
    watch: bool = False
    """The rule only watches, so it did not have its effect."""


@dataclass(frozen=True)
class Grounds:
    """What a verdict rests on, besides the arguments."""

    facts: dict[str, Any] | None = None
    matches: tuple[Match, ...] = ()
    totals: tuple[str, ...] = ()
    """Where each total that covers the call stood, such as "$1,850 of $2,000 today"."""

    def enforced(self, effect: str) -> list[Match]:
        return [match for match in self.matches if match.effect == effect and not match.watch]


@dataclass(frozen=True)
class Share:
    """What a call adds to one total."""

    series: str
    whose: str
    period: str
    amount: Decimal
    limit: int | None = None
    """Set where the total is an hourly limit."""

    @property
    def key(self) -> str:
        return f"{self.series} {self.whose}"


@dataclass(frozen=True)
class Used:
    amount: Decimal = Decimal(0)
    resets: str = ""
    """For an hourly limit that is reached: a sentence that says when it has room again."""


@dataclass(frozen=True)
class Demand:
    """One approval that a call needs: from the role `approver`, or else from its requester."""

    reason: str
    approver: str | None = None
    expires_in: float | None = None
    rule: str = "consent"
    key: str | None = None
    """For an admin's rule: its key, and the `basis` of its match."""
    basis: str = ""


@dataclass(frozen=True)
class Preview:
    blocks: list[dict[str, Any]] = field(default_factory=list)
    digest: str = ""
    """A digest of its diffs. Only a change in those cancels an approval."""


@dataclass(frozen=True)
class Consent:
    """Who has to agree to a call, and what its card shows them."""

    demands: tuple[Demand, ...] = ()
    preview: Preview | None = None
    stale_preview: Preview | None = None
    """The preview that was approved, where a change in it makes the call ask again."""
    two_people: bool = False
    """Whether its roles have to approve through at least two people."""
    grantable: bool | str = False
    """Whether a standing approval is on offer, or the argument or fact that would bound one."""
    unstaffed: tuple[str, ...] = ()
    """The roles asked for that nobody but a requester was known to hold."""
    refusal: str | None = None
    """Why it could not run with the data as it was last looked up, while it waited."""

    @property
    def roles(self) -> list[str]:
        return sorted({demand.approver for demand in self.demands if demand.approver})

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(demand.reason for demand in self.demands))

    def has(self, rule: str) -> bool:
        return any(demand.rule == rule for demand in self.demands)


@dataclass(frozen=True)
class Deny:
    reason: str
    rule: str | None = None
    type: str = "forbidden"
    """The error's type, for the model. With any other, the badge is `failed` and not `denied`."""
    grounds: Grounds | None = None


@dataclass(frozen=True)
class Need:
    """The requester has to connect an account first."""

    key: str
    label: str


@dataclass(frozen=True)
class AskFirst:
    consent: Consent
    voids: bool = False
    """Whether the approvals that the call has had so far no longer hold."""
    grounds: Grounds | None = None


@dataclass(frozen=True)
class Run:
    consent: Consent = Consent()
    grant_id: str | None = None
    """The standing approval that stands in for a person."""
    grounds: Grounds | None = None
    shares: tuple[Share, ...] = ()


Verdict = Deny | Need | AskFirst | Run


@dataclass(frozen=True)
class Declared:
    """What a tool declares, and whether it can be used here at all."""

    name: str
    plugin: str = ""
    writes: bool = True
    sends: bool = False
    has_targets: bool = False
    public: bool = False
    may_ask: bool = False
    grantable: bool | str = False
    runs_on_client: bool = False
    is_in_toolset: bool = True
    is_configured: bool = True
    is_changed: bool = False
    """It is pinned, and its server has changed it."""


@dataclass(frozen=True)
class Request:
    """All that was learned about a call before any lock was taken."""

    tool: Declared
    user_id: str | None = None
    roles: frozenset[str] = frozenset()
    visitor_id: str | None = None
    caller: CallerKind = "chat"
    assistant: str | None = None
    toolset_roles: frozenset[str] = frozenset()
    read_only: bool = False
    has_client: bool = False
    """The chat was made through the API, so somebody is there to run a tool with no body."""
    lost_access: Deny | None = None
    """Why its person, or the token that they used, is no longer admitted."""

    mark: str | None = None
    """A label for the untrusted text that the model had read when it wrote the call."""
    is_vouched: bool = False
    """Under a mark: whether the call's targets, numbers and links all have a trusted source."""

    arguments: dict[str, Any] | None = None
    """Masked. None while tools are offered, and for a call that is refused whatever they are."""
    facts: dict[str, Any] | None = None
    state: dict[str, Any] | None = None
    """The plugin's `ctx.state`, masked. Only for a tool that has facts, or rules that read it."""
    kinds: Mapping[str, str] | None = None
    """The kind of each field that the tool declares, by path."""

    objection: Deny | None = None
    """The first refusal by the tool's or the host's code, such as `permit` or validation."""
    lacks: Need | None = None
    demands: tuple[Demand, ...] = ()
    """What the tool's own `consent` asked for."""
    preview: Preview | None = None
    serial_key: str | None = None
    unstaffed: tuple[str, ...] = ()

    @property
    def is_visitor(self) -> bool:
        return self.user_id is None

    @property
    def has_chat(self) -> bool:
        return self.caller in ("chat", "automation")


class Approval(Protocol):
    @property
    def user_id(self) -> str: ...
    @property
    def role(self) -> str: ...


@dataclass(frozen=True)
class Standing:
    """What other calls and people can change, and so has to be read under the caller's lock."""

    consent: Consent = Consent()
    """What the call has asked so far."""
    approvals: tuple[Approval, ...] = ()
    two_people: bool = True
    grant_id: str | None = None
    """A standing approval that has room for the call."""
    is_uncertain: bool = False
    """An earlier call of the tool is `unknown`, and nobody has recorded what happened."""
    repeats: str | None = None
    """The id of an equal write that has run, of which this call may be a mere resend."""
    is_delayed: bool = False
    """The call has been queued for longer than `ENVOY_MAX_QUEUE_SECONDS`."""
    totals: Mapping[str, Used] = field(default_factory=dict)
    """Without this call, by the keys of its shares."""
    pause: str | None = None
    """While writes are paused: who paused them, and why."""
