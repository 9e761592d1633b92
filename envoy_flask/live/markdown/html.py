"""Renders one piece of Markdown through mistune, and cleans the outcome with nh3."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import mistune
import nh3
from mistune.plugins.formatting import strikethrough
from mistune.plugins.table import table, table_in_list, table_in_quote

from envoy_flask.live.markdown import maths
from envoy_flask.live.markdown.code import code_frame, code_lines
from envoy_flask.live.markdown.inline import model_habits
from envoy_flask.live.markdown.pieces import Code, List, Piece, Table, cells

# These mean nothing to Markdown or HTML once a line has begun with a word, unless a link is open.
PLAIN = r"(?:[^\W_]|[,.;:?!'\"()%’“”—–，。、-])"

# A line that begins so is a paragraph, whatever follows.
_ONE_LINE = re.compile(r"(?:\*\*)?[^\W\d_].*")
_PLAIN_CELL = re.compile(rf"(?: ?{PLAIN})*")
# mistune takes quadratic time over a long run of spaces, which a browser shows as one anyway.
_LONG_SPACE = re.compile(r"([^\S\n]{80})[^\S\n]+")
_TABLE_OPENS = '<div class="table" dir="auto" tabindex="0"><table>'


class Block(NamedTuple):
    """A top-level element. The items that follow it belong between its two halves."""

    opening: str
    closing: str = ""


Entry = Block | str


class _Renderer(mistune.HTMLRenderer):
    def image(self, text: str, url: str, title: str | None = None) -> str:
        # Loading it would send whatever the model put into the address to a stranger.
        return self.link(f"Image: {text}" if text else "Image", url, title)

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        # The page's own outline has the first two levels.
        return f'<h3 class="level-{level}">{text}</h3>'

    def block_code(self, code: str, info: str | None = None) -> str:
        language = (info or "").partition(" ")[0][:30]
        return "".join(code_lines(code, language)).join(code_frame(language))

    def table(self, text: str) -> str:
        return f"{_TABLE_OPENS}{text}</table></div>"

    def table_cell(self, text: str, align: str | None = None, head: bool = False) -> str:
        tag = "th" if head else "td"
        return f'<{tag} class="{align}">{text}</{tag}>' if align else f"<{tag}>{text}</{tag}>"


def _parser() -> mistune.Markdown:
    # Raw HTML is text here. So is a link's definition, which another piece could not see.
    rules = [r for r in mistune.BlockParser.DEFAULT_RULES if r not in ("raw_html", "ref_link")]
    block = mistune.BlockParser(list(rules), list(rules), max_nested_level=8)
    block.rules = rules
    return mistune.Markdown(
        _renderer,
        block,
        mistune.InlineParser(hard_wrap=True),
        [strikethrough, model_habits, maths.maths, table, table_in_list, table_in_quote],
    )


_renderer = _Renderer(escape=True)
_markdown = _parser()
_cleaner = nh3.Cleaner(
    tags={"a", "blockquote", "br", "button", "code", "del", "div", "em", "h3", "hr", "li", "ol"}
    | {"p", "pre", "span", "strong", "table", "tbody", "td", "th", "thead", "tr", "ul"}
    | maths.TAGS,
    attributes={
        "*": {"class", "dir", "tabindex"},
        "a": {"href", "title"},
        "button": {"type", "data-copy"},
        "ol": {"start"},
        **dict.fromkeys(maths.TAGS, maths.ATTRIBUTES),
    },
    url_schemes={"http", "https", "mailto", "tel"},
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


def render_piece(piece: Piece) -> list[Entry]:
    """The block that the piece opens, if any, and then its items: one element each."""
    opens = piece.place == "opens"
    match piece.container:
        case Code(language=language):
            return [Block(*code_frame(language))] if opens else [*code_lines(piece.text, language)]
        case List(start=start):
            item = f"<li>{_prose(piece.text)}</li>"
            return [_list_block(start), item] if opens else [item]
        case Table(header=header, delimiter=delimiter) if opens:
            head = f"<thead>{_row(header, delimiter, head=True)}</thead>"
            return [Block(f'{_TABLE_OPENS}{head}<tbody data-items="">', "</tbody></table></div>")]
        case Table(delimiter=delimiter):
            return [_row(piece.text, delimiter, head=False)]
        case _:
            return [Block(f'<div dir="auto">{_prose(piece.text)}</div>')] if piece.text else []


def _list_block(start: int | None) -> Block:
    if start is None:
        return Block('<ul dir="auto" data-items="">', "</ul>")
    return Block(f'<ol dir="auto" start="{start}" data-items="">', "</ol>")


def _prose(text: str) -> str:
    text = text.rstrip()
    if _ONE_LINE.fullmatch(text):
        return f"<p>{_inline(text)}</p>"
    return _cleaner.clean(str(_markdown(_LONG_SPACE.sub(r"\1", text)))).rstrip("\n")


def _row(row: str, delimiter: str, *, head: bool) -> str:
    """A row with too few or too many cells is shown as it is, and the table stays a table."""
    aligns = iter(_alignments(delimiter))
    html = (_renderer.table_cell(_inline(cell), next(aligns, None), head) for cell in cells(row))
    return f"<tr>{''.join(html)}</tr>"


@lru_cache(maxsize=64)
def _alignments(delimiter: str) -> tuple[str | None, ...]:
    return tuple(map(_alignment, cells(delimiter)))


def _alignment(delimiter: str) -> str | None:
    if not delimiter.endswith(":"):
        return None
    return "center" if delimiter.startswith(":") else "right"


def _inline(text: str) -> str:
    if _PLAIN_CELL.fullmatch(text):
        return text
    tokens = _markdown.inline(_LONG_SPACE.sub(r"\1", text), {"ref_links": {}})
    return _cleaner.clean(_renderer(tokens, mistune.BlockState()))
