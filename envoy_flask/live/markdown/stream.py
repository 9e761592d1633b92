"""Keeps the HTML of a growing text up to date, and says how to patch a page that shows it."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from envoy_flask.live.markdown.code import code_lines
from envoy_flask.live.markdown.html import PLAIN, Block, Entry, render_piece
from envoy_flask.live.markdown.pieces import MAX_PIECE, Code, Container, Piece, Table, cut
from envoy_flask.text import storable

# Parsing time grows with the number of markup characters. 40,000 tokens of dense Markdown have
# fewer than this. Past it, the rest of the text is shown as written, in one code block.
MAX_MARKS = 100_000
_MARKS_PER_PIECE = 4
_MARK = re.compile(r"[-*_`~\[\]<>|#$^{}=+\\\n]")
_VERBATIM = Code(fence="\0", indent=0, language="")

# A line such as "-" or "``" could still become several things; showing a guess would flicker.
_UNDECIDED_LINE = re.compile(r"[-=*+_`~|#>:.)0-9 \t]{1,40}")
_PLAIN_WORD = re.compile(rf"[^\W\d_]{PLAIN}*")
_PLAIN_WORDS = re.compile(rf"(?: ?{PLAIN})*")
# A parenthesis could still close it. Only a link with a simple address counts as closed.
_OPEN_LINK = re.compile(r"""\]\((?![^\s()<"'\\]*+\))""")
_REST_OF_LINE = re.compile(r"[^\n]*")
_CLOSING_TAGS = re.compile(r"(?:</(?:p|li|ul|ol|h3|blockquote|div|span)>\n?)*")


class Splice(NamedTuple):
    """Keep some blocks and some items of the last of them, then add items and blocks."""

    blocks_kept: int
    items_kept: int
    items: str
    blocks: str


Patch = Splice | str
"""A string is text to add to the last text on the page."""


def render_markdown(text: str) -> Markup:
    stream = MarkdownStream()
    stream.feed(text, final=True)
    return stream.html


class MarkdownStream:
    def __init__(self) -> None:
        self._settled: list[Entry] = []
        self._position = (0, 0)
        self._inside: Container | None = None
        self._marks = 0
        self._source = ""
        self._unsettled: list[Entry] = []
        self._rendered: dict[Piece, list[Entry]] = {}
        # Most frames only lengthen a sentence or a line of code, and need no parsing. While that
        # is so: what may be added, how much of the source is shown, and the tags that follow it.
        self._shortcut: tuple[re.Pattern[str], int, str] | None = None

    @property
    def html(self) -> Markup:
        return Markup(_join([*self._settled, *self._unsettled]))

    def feed(self, text: str, *, final: bool = False) -> Patch | None:
        """Add text. The patch turns the previous `html` into the present one."""
        self._source += storable(text.replace("\r", ""))
        if not final and (added := self._lengthen()) is not None:
            return added or None

        before, position = self._unsettled, self._position
        settled = self._render(final)
        self._settled += settled
        self._position = _advance(position, settled)
        return _splice(before, settled + self._unsettled, position)

    def _lengthen(self) -> str | None:
        if self._shortcut is None or len(self._source) > MAX_PIECE:
            return None
        allowed, shown, closing = self._shortcut
        added = self._source[shown:]
        if allowed is _PLAIN_WORDS:
            added = added.rstrip(" ")
        if not allowed.fullmatch(added):
            return None
        last = self._unsettled[-1]
        html = _opening(last).removesuffix(closing) + escape(added, quote=False) + closing
        self._unsettled[-1] = Block(html) if isinstance(last, Block) else html
        self._shortcut = allowed, shown + len(added), closing
        return added

    def _render(self, final: bool) -> list[Entry]:
        """Render all that was unsettled, and return the part that has now settled."""
        source = self._source
        line = source[source.rfind("\n") + 1 :]
        undecided = not final and _UNDECIDED_LINE.fullmatch(line)
        if undecided:
            source = source.removesuffix(line)

        known, self._rendered = self._rendered, {}
        settled: list[Entry] = []
        self._unsettled, self._shortcut = [], None
        start, inside, consumed, last = 0, self._inside, 0, None
        while start < len(source):
            taken = cut(source, start, inside)
            if final or (taken.settled and consumed == start):
                settled += known.get(taken.piece) or render_piece(taken.piece)
                consumed, inside = start + taken.length, taken.inside
                self._marks += _MARKS_PER_PIECE + len(_MARK.findall(source, start, consumed))
                if self._marks > MAX_MARKS and inside is not _VERBATIM:
                    inside = _VERBATIM
                    settled += render_piece(Piece("", inside))
                self._inside = inside
            else:
                self._unsettled += self._render_unsettled(taken.piece, known)
                last, inside = taken.piece, taken.inside
            start += taken.length

        self._source = self._source[consumed:]
        if last and self._unsettled and not undecided:
            self._find_shortcut(last, line)
        return settled

    def _render_unsettled(self, piece: Piece, known: dict[Piece, list[Entry]]) -> list[Entry]:
        code = piece.container
        if not isinstance(code, Code) or piece.place == "opens":
            self._rendered[piece] = known.get(piece) or render_piece(piece)
            return self._rendered[piece]
        # Until the piece settles, each finished line is highlighted once, by itself.
        *lines, unfinished = piece.text.split("\n")
        entries: list[Entry] = []
        for text in lines:
            line = Piece(text + "\n", code, "continues")
            self._rendered[line] = known.get(line) or render_piece(line)
            entries += self._rendered[line]
        return entries + code_lines(unfinished, "")

    def _find_shortcut(self, piece: Piece, line: str) -> None:
        if isinstance(piece.container, Code):
            if piece.place == "continues" and line.strip().strip("`~"):
                self._shortcut = _REST_OF_LINE, len(self._source), "</span>"
            return
        word = line.rstrip(" ").rpartition(" ")[2]
        if isinstance(piece.container, Table) or not _PLAIN_WORD.fullmatch(word):
            return
        _, found, closing = _opening(self._unsettled[-1]).rpartition(word)
        if found and _CLOSING_TAGS.fullmatch(closing) and not _OPEN_LINK.search(piece.text):
            self._shortcut = _PLAIN_WORDS, len(self._source.rstrip(" ")), closing


def _opening(entry: Entry) -> str:
    return entry.opening if isinstance(entry, Block) else entry


def _advance(position: tuple[int, int], entries: Iterable[Entry]) -> tuple[int, int]:
    blocks, items = position
    for entry in entries:
        blocks, items = (blocks + 1, 0) if isinstance(entry, Block) else (blocks, items + 1)
    return blocks, items


def _splice(before: list[Entry], after: list[Entry], position: tuple[int, int]) -> Splice | None:
    if before == after:
        return None
    pairs = enumerate(zip(before, after, strict=False))
    same = next((n for n, (old, new) in pairs if old != new), min(len(before), len(after)))
    changed = after[same:]
    block = next((n for n, entry in enumerate(changed) if isinstance(entry, Block)), len(changed))
    return Splice(*_advance(position, after[:same]), _join(changed[:block]), _join(changed[block:]))


def _join(entries: Sequence[Entry]) -> str:
    parts, closing = [], ""
    for entry in entries:
        if isinstance(entry, Block):
            parts += [closing, entry.opening]
            closing = entry.closing
        else:
            parts.append(entry)
    return "".join(parts) + closing
