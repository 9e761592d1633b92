"""Putting past calls to a draft rule, entry by entry, with the totals that it would have kept."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date, datetime
from decimal import Decimal
from operator import attrgetter
from typing import Literal
from zoneinfo import ZoneInfo

from envoy_flask.db.past_calls import PastEntry
from envoy_flask.db.totals import period_start
from envoy_flask.tools import gate, matching
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.gate_values import REQUESTER, AskFirst, Deny, Request, Share, Standing, Used
from envoy_flask.tools.matching import EXACT
from envoy_flask.tools.rules import Rule

Effect = Literal["asked", "denied"]
Fate = Literal["unasked", "approved", "edited", "declined", "unanswered", "waiting", "denied"]
_Found = tuple[Effect | None, list[str]]
"""An effect, and the roles that it would ask."""

_EFFECTS_KEPT = 1000
_NOTHING_STANDS = Standing()
_ACTED = ("running", "ok", "unknown")
_BY_RULES = ("admin_rule", "hourly_limit", "visitor")
_ONLY_IN_REQUESTS = {"person.roles", "assistant", "caller"}
_VALUES = {"user_id", "visitor_id", "arguments", "facts", "state", "kinds", "preview", "serial_key"}
_circumstances = attrgetter(*(each.name for each in fields(Request) if each.name not in _VALUES))


@dataclass(slots=True)
class _Held:
    """A share in a simulated total."""

    at: datetime
    key: str
    amount: Decimal


class _Totals:
    """Only the current periods are kept, so memory does not grow with the length of the trial."""

    def __init__(self, zone: str) -> None:
        self.zone, self.clock = zone, ZoneInfo(zone)
        self.days: dict[str, date] = {}
        self.amounts: dict[str, dict[str, Decimal]] = defaultdict(dict)
        self.starts: dict[str, datetime] = {}
        self.last_hour: deque[_Held] = deque()

    def used(self, shares: Iterable[Share], now: datetime) -> dict[str, Used]:
        found = {}
        for share in shares:
            if share.period == "hour":
                start = period_start("hour", now, self.zone)
                while self.last_hour and self.last_hour[0].at <= start:
                    self.take_back("hour", self.last_hour.popleft())
            elif self.days.get(share.period) != (day := now.astimezone(self.clock).date()):
                self.days[share.period], start = day, period_start(share.period, now, self.zone)
                if self.starts.get(share.period) != start:
                    self.starts[share.period], self.amounts[share.period] = start, {}
            found[share.key] = Used(self.amounts[share.period].get(share.key, Decimal(0)))
        return found

    def add(self, share: Share, now: datetime) -> _Held:
        """After `used`, which begins a new period."""
        held, amounts = _Held(now, share.key, share.amount), self.amounts[share.period]
        amounts[held.key] = EXACT.add(amounts.get(held.key, 0), held.amount)
        if share.period == "hour":
            self.last_hour.append(held)
        return held

    def take_back(self, period: str, held: _Held) -> None:
        if held.at >= self.starts.get(period, held.at):
            amounts = self.amounts[period]
            if left := EXACT.subtract(amounts.pop(held.key, 0), held.amount):
                amounts[held.key] = left
            held.amount = Decimal(0)


@dataclass(slots=True)
class _Put:
    """What a call was last decided on. The same again would get the same verdict."""

    texts: tuple[str | None, ...]
    matcher: matching.Matcher
    shares: tuple[Share, ...]
    used: dict[str, Used] | None = None


@dataclass(slots=True)
class Replayed:
    """One call: what really became of it, and what the draft would have done."""

    id: str
    tool: str
    user_name: str
    at: datetime | None
    """When it was made. None if that was before the entries began."""
    fate: Fate = "unasked"
    effect: Effect | None = None
    is_judged: bool = False
    """False while the ledger lacks something that the draft reads."""
    was_stopped: bool = False
    """The saved rule of the same key asked about it, or denied it."""
    was_denied_by_others: bool = False
    was_edited: bool = False
    asked: set[str] = field(default_factory=set)
    """The roles that really were asked, with `REQUESTER`."""
    would_ask: set[str] = field(default_factory=set)
    put: _Put | None = None
    held: list[tuple[str, _Held]] = field(default_factory=list)

    @property
    def is_changed(self) -> bool:
        """Whether the draft's effect is more than what happened anyway."""
        if self.effect == "denied":
            return self.fate != "denied"
        # Roles are asked only once the requester has confirmed.
        is_unconfirmed = self.fate in ("declined", "unanswered", "waiting")
        if self.was_denied_by_others or (is_unconfirmed and self.asked == {REQUESTER}):
            return False
        return not self.would_ask <= self.asked

    def follow(self, entry: PastEntry) -> None:
        is_question = entry.event in ("requested", "asked_again") and entry.status == "pending"
        if is_question and entry.rule not in ("credential", "question"):
            self.fate = "waiting"
            self.asked.update((entry.role or REQUESTER).split(", "))
        elif entry.event == "edited":
            self.was_edited = True
        elif entry.final and entry.status == "denied":
            self.fate = "denied"
        elif self.fate == "waiting" and entry.final:
            self.fate = "declined" if entry.actor_id else "unanswered"
        elif self.fate == "waiting" and entry.status != "pending":
            was_approved = entry.event == "approved"
            self.fate = "edited" if self.was_edited else "approved" if was_approved else "unasked"


class Replay:
    def __init__(self, rule: Rule, tools: Mapping[str, Tool], zone: str) -> None:
        self.rule, self.rules, self.totals = rule, (replace(rule, watch=False),), _Totals(zone)
        self.kinds = {name: tools[name].field_kinds for name in rule.tools if name in tools}
        self.paths = {path for condition in rule.when for path in condition.paths}
        self.roots = {path.partition(".")[0] for path in self.paths}
        self.facts = {path.split(".")[1] for path in self.paths if path.startswith("facts.")}
        self.effects: dict[tuple[object, ...], _Found] = {}

    def calls(self, entries: Iterable[PastEntry]) -> Iterator[Replayed]:
        """Each call is given as it ends, so only the open ones are in memory."""
        open_calls: dict[str, Replayed] = {}
        for entry in entries:
            if (call := open_calls.get(entry.call_id)) is None:
                if entry.event in ("late_result", "resolved", "noted"):
                    continue
                made_at = entry.at if entry.is_first else None
                call = Replayed(entry.call_id, entry.tool, entry.user_name, made_at)
                open_calls[call.id] = call
            call.follow(entry)
            if call.held and entry.status not in _ACTED:
                for period, held in call.held:
                    self.totals.take_back(period, held)
                call.held = []
            # As in life, a call is decided when it is made, when it is edited and when it starts.
            is_put = entry.is_first or entry.request or entry.event == "started"
            if is_put and call.effect != "denied":
                self._decide(call, entry)
            if entry.final:
                yield open_calls.pop(call.id)
        yield from open_calls.values()

    def _decide(self, call: Replayed, entry: PastEntry) -> None:
        put = call.put
        if put and not entry.request:
            # A claim may leave its request out. As in real totals, the last one stands.
            entry = entry._replace(request=put.texts[-1])
        if put is None or put.texts != (entry.arguments, entry.grounds, entry.request):
            put = call.put = self._read(call, entry)
        if entry.is_first and entry.final and entry.rule not in _BY_RULES:
            # It was refused before any rule was tried, and would be again.
            call.is_judged = True
            return
        used = self.totals.used(put.shares, entry.at)
        matcher, request = put.matcher, put.matcher.request
        if used != put.used and self._was_kept(request, is_whole=bool(entry.request)):
            call.is_judged, put.used, matcher.used = True, used, used
            # Most calls do not match, and then only `sends` or a visitor can change the verdict.
            is_met = matcher.is_covered_by(self.rule) and matcher.is_caught_by(self.rule)
            if is_met or self.rule.sends or request.is_visitor:
                # Beyond whether the rule is met, a call's values do not change its effect.
                alike = (*_circumstances(request), request.is_visitor, is_met)
                if alike not in self.effects:
                    if len(self.effects) == _EFFECTS_KEPT:
                        self.effects.clear()
                    self.effects[alike] = self._effect_on(request, Standing(totals=used))
                effect, roles = self.effects[alike]
                call.effect = effect or call.effect
                call.would_ask.update(roles)
        if entry.event == "started" and call.effect != "denied":
            call.held = [(share.period, self.totals.add(share, entry.at)) for share in put.shares]

    def _read(self, call: Replayed, entry: PastEntry) -> _Put:
        request, grounds = entry.read(self.kinds.get(entry.tool))
        for match in grounds.matches if grounds else ():
            if not match.watch:
                is_own = match.key == self.rule.key
                call.was_stopped |= is_own
                call.was_denied_by_others |= match.effect == "denied" and not is_own
        if not entry.request:
            # Whether the tool was public was not kept, but any visitor who called it could.
            request = replace(request, tool=replace(request.tool, public=True))
        texts = entry.arguments, entry.grounds, entry.request
        matcher = matching.Matcher(request, {})
        return _Put(texts, matcher, matcher.shares(self.rules))

    def _effect_on(self, request: Request, standing: Standing) -> _Found:
        verdict = gate.decide(request, self.rules, standing)
        if not isinstance(verdict, Deny | AskFirst):
            return None, []
        without = gate.decide(request, (), _NOTHING_STANDS)
        if isinstance(verdict, Deny):
            return None if isinstance(without, Deny) else "denied", []
        anyway = without.consent.demands if isinstance(without, AskFirst) else ()
        added = [each for each in verdict.consent.demands if each not in anyway]
        return "asked" if added else None, [each.approver or REQUESTER for each in added]

    def _was_kept(self, request: Request, *, is_whole: bool) -> bool:
        """The gate would take what the ledger lacks for a missing value, which is not the same."""
        if not is_whole:
            if self.rule.roles or self.rule.sends or self.paths & _ONLY_IN_REQUESTS:
                return False
            # Forgetting a person empties their arguments, and replaces their id.
            if not request.arguments and ("args" in self.roots or "person.id" in self.paths):
                return False
        if "state" in self.roots and request.state is None:
            return False
        if request.facts is None:
            return not self.facts
        # A plugin may have declared a fact only after the call was made.
        declared = request.kinds or {}
        return all(name in request.facts or f"facts.{name}" not in declared for name in self.facts)
