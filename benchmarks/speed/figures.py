"""Summing up measurements, and printing them as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import median


def percentile(values: Sequence[float], rank: int) -> float:
    return sorted(values)[len(values) * rank // 100] if values else float("inf")


def spread(values: Iterable[float], digits: int = 0) -> str:
    """The median, and the range if there is one."""
    if not (values := list(values)):
        return ""
    middle, low, high = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    return middle if low == high else f"{middle} ({low}–{high})"


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
