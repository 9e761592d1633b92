"""LaTeX as MathML, which browsers typeset with no script or font of ours."""

import re
from functools import lru_cache
from html import escape, unescape
from typing import Any
from xml.etree.ElementTree import tostring

from mistune import BlockParser, BlockState, InlineParser, InlineState, Markdown

TAGS = {
    *("math", "menclose", "mfrac", "mi", "mn", "mo", "mover", "mroot", "mrow", "mspace", "msqrt"),
    *("mstyle", "msub", "msubsup", "msup", "mtable", "mtd", "mtext", "mtr", "munder", "munderover"),
}
# None that sets a size, a place or a colour, with which a formula could cover a card.
ATTRIBUTES = {
    "accent",
    "columnalign",
    "display",
    "displaystyle",
    "fence",
    "mathvariant",
    "stretchy",
}
CLOSERS = {"$$": "$$", "\\[": "\\]", "\\(": "\\)", "$": "$"}

_BLOCK = r"^ {0,3}(?:\$\$|\\\[)[ \t]*\n"
_MACRO = re.compile(r"\\(def|(re)?new(command|environment)|DeclareMathOperator|let\b)")
_LOOKS_LIKE_MATHS = re.compile(r"[\\^_{=]|^[A-Za-z]$")


def maths(md: Markdown) -> None:
    md.block.register("maths_block", _BLOCK, _block, before="list")
    md.inline.register("maths", r"\$\$?|\\[(\[]", _inline, before="escape", start_chars=("$", "\\"))
    assert md.renderer
    md.renderer.register("maths", lambda _, source, is_block: _mathml(source, is_block))


def _block(_: BlockParser, match: re.Match[str], state: BlockState) -> int | None:
    closer = CLOSERS[match[0].strip()]
    if (end := state.src.find(closer, match.end())) < 0:
        return None
    state.append_token(_token(state.src[match.end() : end], is_block=True))
    return end + len(closer)


def _inline(inline: InlineParser, match: re.Match[str], state: InlineState) -> int:
    opener, start = match[0], match.end()
    end = state.src.find(CLOSERS[opener], start)
    source, beyond = state.src[start:end], end + len(opener)
    if (
        end > start
        and "`" not in source
        and _is_meant(opener, source, state.src[beyond : beyond + 1])
    ):
        state.append_token(_token(source, is_block=opener in ("$$", "\\[")))
        return beyond
    inline.process_text(opener.lstrip("\\"), state, parse_emphasis=False)
    return start


def _is_meant(opener: str, source: str, following: str) -> bool:
    """Dollars are mostly prices, and `\\[1\\]` is how Markdown writes brackets."""
    if opener == "$":
        is_tight = source == source.strip() and "\n" not in source and not following.isalnum()
        return is_tight and bool(_LOOKS_LIKE_MATHS.search(source))
    return opener == "\\(" or bool(re.search(r"[\\^_{=+*/<>]|^\s*[A-Za-z]\s*$", source))


def _token(source: str, *, is_block: bool) -> dict[str, Any]:
    return {"type": "maths", "raw": source.strip(), "attrs": {"is_block": is_block}}


@lru_cache(maxsize=512)
def _mathml(source: str, is_block: bool) -> str:
    from latex2mathml.converter import convert_to_element  # It reads a table of symbols.

    as_code = f"<code>{escape(source)}</code>"
    if _MACRO.search(source):  # One can expand to any size.
        return as_code
    try:
        formula = convert_to_element(source, display="block" if is_block else "inline")
        # The library's own text form leaves what is inside \text{} unescaped.
        for element in formula.iter():
            element.text = element.text and unescape(element.text)
        return tostring(formula, encoding="unicode", short_empty_elements=False)
    except Exception:
        return as_code
