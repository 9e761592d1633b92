"""The comparison as an SVG: delay and CPU against the number of streams."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median

from benchmarks.speed.crowd import P95_LIMIT_MS, Stretch

Stairs = dict[str, list[Stretch]]

_WIDTH, _HEIGHT, _TOP, _MARGIN = 340, 220, 70, 56
_LINES = [("#3451d1", "none"), ("#5f6672", "2 4"), ("#c2410c", "7 4")]


@dataclass(frozen=True)
class _Panel:
    title: str
    figure: Callable[[Stretch], float]
    left: int
    most_streams: int
    ceiling: int

    def x(self, streams: float) -> float:
        return round(self.left + _WIDTH * streams / self.most_streams, 1)

    def y(self, value: float) -> float:
        return round(_TOP + _HEIGHT * (1 - min(value / self.ceiling, 1)), 1)


def draw(stairs: Stairs) -> str:
    """A line joins medians, and a dot is one run. What is off the scale lies on the top edge."""
    every = [stair for own in stairs.values() for stair in own]
    most = _rounded_up(max(stair.streams for stair in every), 100)
    dearest = _rounded_up(max(stair.cpu_per_token_us for stair in every), 50)
    delay = _Panel("Delay of a token, p95 (ms)", lambda s: s.p95_ms, _MARGIN, most, 500)
    right = _WIDTH + 2 * _MARGIN
    cpu = _Panel("Server CPU a token (µs)", lambda s: s.cpu_per_token_us, right, most, dearest)
    width, height = 2 * _WIDTH + 3 * _MARGIN - 20, _TOP + _HEIGHT + 56
    limit = delay.y(P95_LIMIT_MS)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        'font-family="system-ui, sans-serif" font-size="12" fill="#24292f">',
        "<title>Delay and CPU a token against the number of streams on one core</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff"/>',
        *_legend(stairs),
        *_axes(delay),
        *_axes(cpu),
        f'<path d="M{delay.left} {limit}h{_WIDTH}" stroke="#24292f"/>',
        _text(delay.left + 4, limit - 5, f"{P95_LIMIT_MS} ms", "start"),
        *_series(delay, stairs),
        *_series(cpu, stairs),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _legend(stairs: Stairs) -> Iterator[str]:
    for place, (name, line) in enumerate(zip(stairs, _LINES, strict=True)):
        left = _MARGIN + 130 * place
        yield _line(f"{left},22 {left + 28},22", *line)
        yield _text(left + 36, 26, name, "start")


def _axes(panel: _Panel) -> Iterator[str]:
    bottom = _TOP + _HEIGHT
    yield f'<text x="{panel.left}" y="{_TOP - 14}" font-weight="600">{panel.title}</text>'
    for value in range(0, panel.ceiling + 1, panel.ceiling // 5):
        yield f'<path d="M{panel.left} {panel.y(value)}h{_WIDTH}" stroke="#e3e5e8"/>'
        yield _text(panel.left - 8, panel.y(value) + 4, str(value), "end")
    for streams in range(0, panel.most_streams + 1, 100):
        yield _text(panel.x(streams), bottom + 18, str(streams), "middle")
    yield _text(panel.left + _WIDTH / 2, bottom + 40, "streams of 50 tokens a second", "middle")


def _series(panel: _Panel, stairs: Stairs) -> Iterator[str]:
    for own, (colour, dashes) in zip(stairs.values(), _LINES, strict=True):
        points = []
        for streams in sorted({stair.streams for stair in own}):
            values = [panel.figure(stair) for stair in own if stair.streams == streams]
            x = panel.x(streams)
            points.append(f"{x},{panel.y(median(values))}")
            for value in values:
                yield f'<circle cx="{x}" cy="{panel.y(value)}" r="2" fill="{colour}"/>'
        yield _line(" ".join(points), colour, dashes)


def _line(points: str, colour: str, dashes: str) -> str:
    stroke = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
    return f'<polyline points="{points}" fill="none" {stroke}/>'


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'


def _rounded_up(value: float, step: int) -> int:
    return step * math.ceil(value / step)
