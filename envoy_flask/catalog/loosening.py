"""What a set of changes allows that was not allowed before, in words.

A field that a file leaves out returns to its default, so a file can loosen what it never mentions.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import KINDS, NO_CAP, RuleDefinition
from envoy_flask.db.tables.change import Change
from envoy_flask.tools.rules import roles_named

Values = Mapping[str, Any]


def loosenings(before: Configuration, changes: Sequence[Change]) -> list[str]:
    after = before.with_changes(
        {
            (change.kind, change.name): (
                KINDS[change.kind].model_construct(**change.after) if change.after else None
            )
            for change in changes
        }
    )
    return [
        f"{change.kind} {change.name}: {words}"
        for change in changes
        for words in _of_change(change, before, after)
    ]


def _of_change(change: Change, before: Configuration, after: Configuration) -> Iterator[str]:
    old, new = change.before, change.after
    if change.kind == "rule" and old:
        yield from _of_rule(change.name, old, new or RuleDefinition().model_dump())
    elif change.kind == "toolset" and old and new:
        yield from _roles(old["roles"], new["roles"])
        yield from _tools(before, change.name, after, change.name)
    elif change.kind == "assistant" and old and new:
        yield from _of_assistant(old, new)
        if new["toolset"] not in (None, old["toolset"]):
            had = sorted(before.all_toolsets.roles(old["toolset"]))
            has = sorted(after.all_toolsets.roles(new["toolset"]))
            yield from (f"by its toolset, {words}" for words in _roles(had, has))
            yield from _tools(before, old["toolset"], after, new["toolset"])
    elif change.kind == "assistant" and new and new["public"]:
        yield "open to anonymous visitors"
    elif change.kind == "automation" and old and new:
        if old["paused"] and not new["paused"]:
            yield "no longer paused"
        if readers := _added(old["share"], new["share"]):
            yield f"its runs are now shared with {readers}"


def _of_rule(key: str, old: Values, new: Values) -> Iterator[str]:
    if old["watch"]:
        return
    if new["watch"]:
        yield "now only watches"
    if dropped := _added(new["tools"] or [key], old["tools"] or [key]):
        yield f"no longer binds {dropped}"
    if any(condition not in old["when"] for condition in new["when"]):
        yield "has a new or changed condition, so it may bind fewer calls"
    if old["deny"] and not new["deny"]:
        yield "no longer denies"
    if old["consent"] and not new["consent"]:
        yield "no longer always asks"
    if dropped := _added(roles_named(new["approver"]), roles_named(old["approver"])):
        yield f"no longer needs the approval of {dropped}"
    yield from _roles(old["roles"], new["roles"])
    if old["untrusted"] and not new["untrusted"]:
        yield "no longer marks the chat"
    if old["sends"] and not new["sends"]:
        yield "no longer counts as sending data out"


def _of_assistant(old: Values, new: Values) -> Iterator[str]:
    yield from _roles(old["roles"], new["roles"])
    if new["public"] and not old["public"]:
        yield "now open to anonymous visitors"
    if new["public"]:
        yield from _limit(
            "visitors' daily tokens", old["daily_tokens"], new["daily_tokens"], NO_CAP
        )
    yield from _limit(
        "steps in a turn", old["max_steps"], new["max_steps"], "the installation's limit"
    )


def _roles(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """No roles means everyone."""
    if old and not new:
        yield f"no longer only for {', '.join(old)}"
    elif old and (added := _added(old, new)):
        yield f"now also for {added}"


def _limit(subject: str, old: int | None, new: int | None, unset: str) -> Iterator[str]:
    if old is not None and (new is None or new > old):
        yield f"{subject} go from {old:,} to {unset if new is None else format(new, ',')}"


def _tools(before: Configuration, old: str | None, after: Configuration, new: str) -> Iterator[str]:
    had = list(before.toolbox(old).tools) if old else []
    if gained := _added(had, list(after.toolbox(new).tools)):
        yield f"gains {gained}"


def _added(old: Sequence[str], new: Sequence[str]) -> str:
    return ", ".join(sorted(set(new) - set(old)))
