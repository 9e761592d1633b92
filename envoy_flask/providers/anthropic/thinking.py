"""How each generation of Claude is asked to think. The wrong form for a model is a 400."""

import re
from typing import Any

_NAME = re.compile(r"claude-(?:(?P<line>[a-z]+)-)?(?P<major>\d+)(?:[-.](?P<minor>\d)(?!\d))?")
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 6000, "high": 12_000}
# Without `display`, new models send their thinking, and their words between calls, empty.
_ADAPTIVE = {"thinking": {"type": "adaptive", "display": "summarized"}}
# A name that says nothing, such as a gateway's, gets the forms that most models take.
_ASSUMED = ("", (5, 0))


def always_thinks(model: str) -> bool:
    """Whether it refuses both disabled thinking and a forced call."""
    line, version = _generation(model)
    if line == "haiku":
        return version > (5, 5)
    return line in {"fable", "mythos"} or version >= (5, 5)


def thinking(model: str, effort: str | None, max_tokens: int, *, forced: bool) -> dict[str, Any]:
    """The request's fields for this effort. A forced call leaves no room for thinking."""
    _, version = _generation(model)
    if not effort:
        return _ADAPTIVE if always_thinks(model) else {}
    if effort == "none" and not always_thinks(model):
        return {"thinking": {"type": "disabled"}}
    if version <= (4, 5):
        budget = min(_BUDGETS.get(effort, max_tokens), max_tokens * 3 // 4)
        if forced or budget < _BUDGETS["minimal"]:
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    nearest = {"none": "low", "minimal": "low", "xhigh": "xhigh" if version > (4, 6) else "high"}
    config = {"output_config": {"effort": nearest.get(effort, effort)}}
    return config if forced else config | _ADAPTIVE


def _generation(model: str) -> tuple[str, tuple[int, int]]:
    name = _NAME.search(model)
    return (name["line"] or "", (int(name["major"]), int(name["minor"] or 0))) if name else _ASSUMED
