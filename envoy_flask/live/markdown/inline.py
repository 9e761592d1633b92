"""Where models' Markdown differs from CommonMark: addresses, stars, CJK emphasis and `<br>`."""

import re

from mistune import InlineParser, InlineState, Markdown
from mistune.util import escape_url

_CJK = re.compile("[\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef]")
_URL = r"https?://[^\s<>`\u3000-\u303f\uff00-\uff0f\uff1a-\uff20“”]+"
_NOT_AT_THE_END = frozenset("*_~.,:;!?'\"")
_OPENERS = {")": "(", "]": "["}


def model_habits(md: Markdown) -> None:
    register = md.inline.register
    register("url_link", _URL, _address, start_chars="h")
    register("html_break", r"<[bB][rR] ?/?>", _line_break, before="auto_link", start_chars="<")
    register("stars", r"\*+", _stars, before="emphasis", start_chars="*")


def _address(inline: InlineParser, match: re.Match[str], state: InlineState) -> int:
    text = match[0].partition("]")[0] if state.brackets else match[0]
    text = text.partition("**")[0]
    surplus = {
        closer: text.count(closer) - text.count(opener) for closer, opener in _OPENERS.items()
    }
    end = len(text)
    while (last := text[end - 1]) in _NOT_AT_THE_END or surplus.get(last, 0) > 0:
        end, surplus[last] = end - 1, surplus.get(last, 0) - 1
    text = text[:end]
    if state.in_link or text.endswith("//"):
        inline.process_text(text, state, parse_emphasis=False)
    else:
        children = [{"type": "text", "raw": text}]
        link = {"type": "link", "children": children, "attrs": {"url": escape_url(text)}}
        state.append_token(link | {"_autolink": text})
    return match.start() + end


def _line_break(inline: InlineParser, match: re.Match[str], state: InlineState) -> int:
    return inline.parse_linebreak(match, state)


def _stars(inline: InlineParser, match: re.Match[str], state: InlineState) -> int:
    stars, start, end = match[0], match.start(), match.end()
    before, after = state.src[start - 1 : start] if start else "", state.src[end : end + 1]
    is_product = len(stars) == 1 and re.fullmatch(r"[\w)][\w(]", before + after, re.ASCII)
    is_power = len(stars) == 2 and re.fullmatch(r"[\w)][0-9]", before + after, re.ASCII)
    if is_product or (is_power and _is_unopened(state.src, start, stars)):
        inline.process_text(stars, state, parse_emphasis=False)
        return end
    # CommonMark lets no stars close between punctuation and a letter, as CJK text has them.
    close = state.src.find("*", end)
    if len(stars) <= 2 and close > 0 and state.src.startswith(stars, close):
        inner, beyond = state.src[end:close], close + len(stars)
        is_whole = (
            inner == inner.strip()
            and inner.count("`") % 2 == 0
            and state.src[beyond : beyond + 1] != "*"
        )
        edges = before + inner[0] + inner[-1] + state.src[beyond : beyond + 1]
        if is_whole and _CJK.search(edges) and _is_unopened(state.src, start, stars):
            child = state.copy()
            child.src = inner
            kind = "strong" if stars == "**" else "emphasis"
            state.append_token({"type": kind, "children": inline.render(child)})
            return beyond
    return inline.parse_emphasis(match, state)


def _is_unopened(source: str, place: int, stars: str) -> bool:
    return source.count(stars, 0, place) % 2 == 0
