"""Cuts Markdown into pieces that render on their own: a paragraph, an item, a row, some code.

No piece is longer than MAX_PIECE, which bounds both the work for one frame and what input that is
slow to parse can cost. A cut that rests only on finished lines is *settled*: no later text moves
it, so the pieces are the same however the text arrived.
"""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

MAX_PIECE = 4000
MAX_CODE_LINES = 80

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})[ \t]*(\S*)")
_RULE = re.compile(r" {0,3}([-*_])(?:[ \t]*\1){2,}\s*$")
_ITEM = re.compile(r"( *)(?:([-*+])|([0-9]{1,9})[.)])(?: {1,4}(?! )|[ \t])")
_DELIMITER_CELL = re.compile(r":?-+:?")
_FORMULA_FENCES = ("$$", "\\[")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class Code:
    fence: str
    indent: int
    language: str


@dataclass(frozen=True, slots=True)
class List:
    start: int | None


@dataclass(frozen=True, slots=True)
class Table:
    header: str
    delimiter: str


Container = Code | List | Table


@dataclass(frozen=True, slots=True)
class Piece:
    """Prose when it has no container, and otherwise the container's next item, row or lines."""

    text: str
    container: Container | None = None
    place: Literal["opens", "continues"] = "opens"


@dataclass(frozen=True, slots=True)
class Cut:
    piece: Piece
    length: int
    inside: Container | None
    """The container that the next piece may continue."""
    settled: bool


def cut(source: str, start: int, inside: Container | None) -> Cut:
    """Take the piece at `start`. An empty piece with no container stands for blank lines."""
    # Most pieces are short, and looking further than needed would cost more than rendering them.
    for reach in (32, 400):
        if len(source) - start > reach:
            near = _cut(_LINE.findall(source, start, start + reach), inside, overflows=False)
            if near.settled:
                return near
    lines = _LINE.findall(source, start, start + MAX_PIECE)
    if len(source) - start > MAX_PIECE:
        return _cut(lines[:-1] or [_up_to_last_space(lines[0])], inside, overflows=True)
    return _cut(lines, inside, overflows=False)


def _cut(lines: list[str], inside: Container | None, *, overflows: bool) -> Cut:
    if isinstance(inside, Code):
        piece, taken, inside, decider = _code(lines, inside)
    elif not lines[0].strip():
        taken = sum(1 for _ in takewhile(lambda line: line == "\n", lines)) or 1
        piece, decider = Piece(""), taken - 1
        inside = inside if isinstance(inside, List) else None
    elif fence := _FENCE.match(lines[0]):
        inside = Code(fence[2], len(fence[1]), fence[3][:30])
        piece, taken, decider = Piece("", inside), 1, 0
    elif item := _item_marker(lines[0]):
        piece, taken, inside, decider = _item(lines, item, inside, overflows)
    elif isinstance(inside, Table) and "|" in lines[0]:
        piece, taken, decider = Piece(lines[0], inside, "continues"), 1, 0
    elif _starts_table(lines, 0):
        inside = Table(lines[0], lines[1])
        piece, taken, decider = Piece("", inside), 2, 1
    else:
        taken, decider = _prose_end(lines)
        piece, inside = Piece("".join(lines[:taken])), None

    settled = overflows or (decider < len(lines) and lines[decider].endswith("\n"))
    return Cut(piece, sum(map(len, lines[:taken])), inside, settled)


def cells(row: str) -> list[str]:
    parts = _CELL_BORDER.split(row.strip().removeprefix("|"))
    if not parts[-1]:
        parts.pop()
    return [part.strip().replace("\\|", "|") for part in parts]


# A piece, how many lines it takes, the container it leaves open, and the line that decided its end.
_Taken = tuple[Piece, int, Container | None, int]


def _code(lines: list[str], code: Code) -> _Taken:
    lines = lines[:MAX_CODE_LINES]
    end = next((n for n, line in enumerate(lines) if _closes(line, code)), len(lines))
    text = "".join(_dedent(line, code.indent) for line in lines[:end])
    piece = Piece(text, code, "continues")
    if end < len(lines):
        return piece, end + 1, None, end
    return piece, end, code, MAX_CODE_LINES - 1


def _item(lines: list[str], item: re.Match[str], inside: Container | None, cut_off: bool) -> _Taken:
    end = len(lines)
    open_code: tuple[int, Code] | None = None
    for n, line in enumerate(lines[1:], 1):
        if not line.strip():
            continue
        if _indent(line) < len(item[1]) + 2 and (not lines[n - 1].strip() or _interrupts(line)):
            end = n
            break
        if open_code and _closes(line, open_code[1]):
            open_code = None
        elif not open_code and (fence := _FENCE.match(line)):
            open_code = n, Code(fence[2], len(fence[1]), "")
    else:
        if cut_off and open_code:
            # Code too long for its item becomes a block of its own, which has no such limit.
            end = open_code[0]

    text = lines[0][item.end() :] + "".join(_dedent(line, item.end()) for line in lines[1:end])
    start = None if item[2] else int(item[3])
    if isinstance(inside, List) and (inside.start is None) == (start is None):
        return Piece(text.rstrip(), inside, "continues"), end, inside, end
    return Piece(text.rstrip(), List(start)), end, List(start), end


def _prose_end(lines: list[str]) -> tuple[int, int]:
    is_indented_code = _indent(lines[0]) >= 4
    in_formula = lines[0].strip() in _FORMULA_FENCES
    for n, line in enumerate(lines[1:], 1):
        # A formula's lines may begin with a minus or hold bars.
        if in_formula and line.strip():
            in_formula = not line.rstrip().endswith(("$$", "\\]"))
        elif line.strip() in _FORMULA_FENCES and not is_indented_code:
            in_formula = True
        elif is_indented_code:
            if line.strip() and _indent(line) < 4:
                return n, n
        elif not line.strip() or _FENCE.match(line) or _starts_list(line):
            return n, n
        elif _starts_table(lines, n):
            return n, n + 1
    return len(lines), len(lines)


def _item_marker(line: str) -> re.Match[str] | None:
    return None if _RULE.match(line) else _ITEM.match(line)


def _starts_list(line: str) -> bool:
    """A wrapped sentence may begin a line with "1984.", so only the number 1 counts."""
    item = _item_marker(line)
    return item is not None and item[3] in (None, "1")


def _interrupts(line: str) -> bool:
    return line.lstrip()[0] in "#>|" or any(rule.match(line) for rule in (_ITEM, _FENCE, _RULE))


def _starts_table(lines: list[str], n: int) -> bool:
    if n + 1 >= len(lines) or "|" not in lines[n] or "|" not in lines[n + 1]:
        return False
    delimiters = cells(lines[n + 1])
    return bool(delimiters) and all(map(_DELIMITER_CELL.fullmatch, delimiters))


def _closes(line: str, code: Code) -> bool:
    fence = line.strip()
    return (
        fence.startswith(code.fence)
        and not fence.strip(code.fence[0])
        and _indent(line) < code.indent + 4
    )


def _indent(line: str) -> int:
    return 4 if line.startswith("\t") else len(line) - len(line.lstrip(" "))


def _dedent(line: str, width: int) -> str:
    if width and line.startswith("\t"):
        return line[1:]
    return line[min(width, _indent(line)) :]


def _up_to_last_space(line: str) -> str:
    return line if line.endswith("\n") else line[: line.rfind(" ", len(line) // 2) + 1 or None]
