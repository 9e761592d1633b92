"""The text of replies, as tokens. Token 12 holds the word `w12`, which survives rendering."""

import random
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, islice

TOKEN_NUMBER = re.compile(r"w(\d+)")

# Each of these yields tokens with `@` in place of the word.
_Writer = Callable[[random.Random], Iterator[str]]
_PHRASES = [[" **@", " @**"], [" `@`"], [" (@", " @)"], [" *@*"], [' "@"'], [" @,"], [" @,"]]
_CODE_LINES = [
    ["def @(", "@,", " @", "=@):\n"],
    ["    @", " = @", ".@(", '"@"', ", @", " + 1, @)\n"],
    ["    if @", " is not @", ":  # @", " @", " @\n"],
    ["        return @", "[@", "] * @\n"],
]


def _sentence(dice: random.Random, end: str) -> Iterator[str]:
    yield "@"
    for _ in range(dice.randint(8, 18)):
        yield from dice.choice(_PHRASES) if dice.random() < 0.12 else [" @"]
    yield f" @{end}"


def _paragraph(dice: random.Random) -> Iterator[str]:
    for _ in range(dice.randint(2, 4)):
        yield from _sentence(dice, ". ")
    yield from _sentence(dice, ".\n\n")


def _items(dice: random.Random, items: Iterator[int] | range) -> Iterator[str]:
    for _ in items:
        yield from ("- **@", " @:** ")
        yield from _sentence(dice, ".\n")


def _code(dice: random.Random, lines: Iterator[int] | range) -> Iterator[str]:
    yield "```python\n# @\n"
    for _ in lines:
        yield from dice.choice(_CODE_LINES)
    yield "# @\n```\n\n"


def _table(dice: random.Random) -> Iterator[str]:
    yield from ("| @", " | @", " | @ |\n|---|---|--:|\n")
    while True:
        yield from ("| `@`", " | @", *[" @"] * dice.randint(1, 5), " | @ |\n")


def _mixed(dice: random.Random) -> Iterator[str]:
    while True:
        yield from _paragraph(dice)
        yield from ("## @", " @\n\n")
        yield from _items(dice, range(4))
        yield "\n@ "
        yield from _paragraph(dice)
        yield from _code(dice, range(16))


SHAPES: dict[str, _Writer] = {
    "mixed": _mixed,
    "one code block": lambda dice: _code(dice, count()),
    "one list": lambda dice: _items(dice, count()),
    "one table": _table,
}


@cache
def tokens(length: int, shape: str = "mixed", seed: int = 0) -> list[str]:
    blanks = islice(SHAPES[shape](random.Random(seed)), length)
    return [blank.replace("@", f"w{number}") for number, blank in enumerate(blanks)]
