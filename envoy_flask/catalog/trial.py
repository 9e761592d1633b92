"""Trying a rule on the ledger before it is saved. It runs no plugin's code and changes nothing."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.reading import Catalog
from envoy_flask.catalog.replay import Effect, Fate, Replay, Replayed
from envoy_flask.db import past_calls
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.change import Change
from envoy_flask.db.tables.preference import preferences_of
from envoy_flask.db.totals import period_start
from envoy_flask.errors import BadInput
from envoy_flask.tools.rules import Rule

DAYS, MAX_DAYS = 30, 366
LINKED = 5
"""How many calls a trial names of each group."""
FATES: dict[Fate, str] = {
    "unasked": "went ahead with nobody asked",
    "approved": "approved unchanged",
    "edited": "approved after an edit",
    "declined": "declined",
    "unanswered": "expired or stopped",
    "waiting": "still waiting",
    "denied": "denied already",
}


@dataclass(frozen=True)
class Group:
    """The matches that would have had one effect, and really met one fate."""

    effect: Effect
    fate: Fate
    count: int
    latest: list[Replayed]

    @property
    def words(self) -> str:
        return FATES[self.fate]


@dataclass
class Trial:
    days: int
    marks_results: bool = False
    calls: int = 0
    """Of the rule's tools, the skipped ones included."""
    skipped: int = 0
    asked: int = 0
    """Calls about which it would have asked someone who was not asked."""
    denied: int = 0
    """Calls that it would have denied, and that were not denied."""
    freed: int = 0
    """Calls that the saved rule of this key asked about or denied, and this one would not."""
    groups: list[Group] = field(default_factory=list)

    @property
    def matched(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def summary(self) -> str:
        period = "In the last day" if self.days == 1 else f"In the last {self.days} days"
        if not self.calls:
            return f"{period} nobody called its tools, so there is nothing to try it on."
        if self.skipped == self.calls:
            return f"{period} there is no call that this can be tried on."
        asked = f"asked {self.asked:,} more time{'s' * (self.asked != 1)}"
        return f"{period} this would have {asked} and denied {self.denied:,}."

    @property
    def notes(self) -> list[str]:
        tried, anyway = self.calls - self.skipped, self.matched - self.asked - self.denied
        notes = [
            (tried, f"It matches {self.matched:,} of {_calls(tried)}."),
            (anyway, f"For {anyway:,} of the matches, it would have changed nothing."),
            (self.freed, f"It would no longer ask about or deny {_calls(self.freed)}."),
            (self.skipped, f"It skipped {_calls(self.skipped)}: what it reads was not kept."),
            (self.marks_results, "Questions that follow from untrusted results are not counted."),
        ]
        return [words for applies, words in notes if applies]

    @property
    def lines(self) -> list[str]:
        """All of it as plain text."""
        split = (f"Would have {it.effect}: {it.count:,} {it.words}." for it in self.groups)
        return [self.summary, *self.notes, *split]


def try_rule(
    catalog: Catalog, owner: str, key: str, definition: RuleDefinition, days: int = DAYS
) -> Trial:
    """`definition` has passed a save's checks. A rule that watches is tried as if enforced."""
    if not 1 <= days <= MAX_DAYS:
        raise BadInput(f"A trial covers 1 to {MAX_DAYS} days.", field="days")
    rule, tools = Rule.saved_as(key, definition), catalog.inventory(owner).tools
    trial = Trial(days, marks_results=rule.untrusted)
    counts = Counter[tuple[Effect, Fate]]()
    latest = defaultdict[tuple[Effect, Fate], deque[Replayed]](lambda: deque(maxlen=LINKED))
    with catalog.store.read() as session:
        zone = preferences_of(session, owner).timezone
        since = database_now(session) - timedelta(days)
        entries = past_calls.entries(session, owner, rule.tools, _lead_in(rule, since, zone))
        for call in Replay(rule, tools, zone).calls(entries):
            if call.at is None or call.at < since:
                continue
            trial.calls += 1
            if call.effect:
                counts[call.effect, call.fate] += 1
                latest[call.effect, call.fate].appendleft(call)
                trial.asked += call.effect == "asked" and call.is_changed
                trial.denied += call.effect == "denied" and call.is_changed
            elif call.is_judged:
                trial.freed += call.was_stopped
            else:
                trial.skipped += 1
    in_order = sorted(counts, key=lambda pair: (pair[0], list(FATES).index(pair[1])))
    trial.groups = [Group(*pair, counts[pair], list(latest[pair])) for pair in in_order]
    return trial


def draft_in(change: Change) -> RuleDefinition:
    """The rule that a dry run would have saved. A deleted one keeps its tools, and does nothing."""
    values = change.after or {"tools": (change.before or {})["tools"]}
    return RuleDefinition.model_construct(**values)


def _lead_in(rule: Rule, since: datetime, zone: str) -> datetime:
    """The trial may begin in the middle of a period, whose earlier calls count in its totals."""
    starts = (period_start(total.period or "hour", since, zone) for _, total in rule.totals)
    return min(starts, default=since)


def _calls(count: int) -> str:
    return f"{count:,} call{'s' * (count != 1)}"
