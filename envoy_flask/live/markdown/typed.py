"""What a person typed, shown as they typed it. Only a code fence means anything."""

import re
from html import escape

from markupsafe import Markup

from envoy_flask.live.markdown.code import code_frame, code_lines

_FENCED = re.compile(
    r"^(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^\n`]*+\n(.*?)(?:^\1[ \t]*+$\n?|\Z)", re.M | re.S
)


def render_typed(text: str) -> Markup:
    parts, end = [], 0
    for fenced in _FENCED.finditer(text):
        language = fenced[2][:30]
        code = "".join(code_lines(fenced[3], language)).join(code_frame(language))
        parts += [_paragraph(text[end : fenced.start()]), code]
        end = fenced.end()
    return Markup("".join([*parts, _paragraph(text[end:])]))


def _paragraph(text: str) -> str:
    text = text.strip("\n")
    return f'<p class="typed" dir="auto">{escape(text, quote=False)}</p>' if text.strip() else ""
