"""The geometry of the overview's bar chart, in percent, so that its text never scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from envoy_flask.audit.overview import Spend
from envoy_flask.usage.caps import dollars

_MOST_DATES = 4


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    height: float
    title: str


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    levels: list[tuple[float, str]]
    """Each grid line's distance from the top, and its label."""
    dates: list[tuple[float, str]]


def chart(days: Sequence[Spend], *, in_dollars: bool) -> Chart:
    values = [day.cost if in_dollars else day.tokens for day in days]
    step = _round_step(max(max(values) / 4, 0.0001 if in_dollars else 1))
    steps = max(math.ceil(max(values) / step), 1)
    slot = 100 / len(days)
    bars = [
        Bar(
            x=slot * (index + 0.15),
            width=slot * 0.7,
            # A minimum height, so that tiny usage is still visible.
            height=max(100 * value / (step * steps), 0.5),
            title=f"{day.name}: {dollars(value) if in_dollars else f'{value:,} tokens'}",
        )
        for index, (day, value) in enumerate(zip(days, values, strict=True))
        if value
    ]
    levels = [
        (100 - 100 * level / steps, _short(level * step, step, in_dollars))
        for level in range(steps + 1)
    ]
    every = math.ceil(len(days) / _MOST_DATES)
    dates = [
        (slot * (index + 0.5), f"{date.fromisoformat(days[index].name):%d %b}".lstrip("0"))
        for index in range(every // 2, len(days), every)
    ]
    return Chart(bars, levels, dates)


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, at any scale, that reaches `least`."""
    scale = 10.0 ** math.floor(math.log10(least))
    return next(scale * factor for factor in (1, 2, 5, 10) if scale * factor >= least)


def _short(value: float, step: float, in_dollars: bool) -> str:
    sign = "$" if in_dollars else ""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{sign}{value / size:g}{suffix}"
    places = 0 if step >= 1 or not value else max(2, -math.floor(math.log10(step)))
    return f"{sign}{value:.{places}f}"
