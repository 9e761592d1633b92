"""Code blocks: their frame, with a copy button, and their highlighted lines.

Anyone who can send a message chooses the code, and Pygments' patterns can backtrack for a long time
with the whole process held. So comments and strings are found here in one linear pass, and Pygments
is only asked what kind of word a word is.
"""

import re
from functools import cache, lru_cache
from html import escape

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

_HASH = r"(?<![^\s])#.*"
_SLASHES = r"//.*"
_BLOCK = r"/\*(?s:.*?)(?:\*/|\Z)"
_COMMENTS = {
    "bash docker dockerfile elixir graphql ini make makefile nginx powershell py python r rb ruby "
    "sh shell toml yaml yml zsh": _HASH,
    "c c# c++ cpp cs csharp dart go golang java javascript js json jsx kotlin rs rust scala scss "
    "swift ts tsx typescript": f"{_SLASHES}|{_BLOCK}",
    "hcl php terraform": f"{_HASH}|{_SLASHES}|{_BLOCK}",
    "haskell lua postgresql sql": f"--.*|{_BLOCK}",
    "css": _BLOCK,
}
_STRING = r'''"""(?s:.*?)(?:"""|\Z)|"(?:[^"\\\n]|\\.)*+"?|(?<![&<])'(?:[^'\\\n]|\\.){0,200}+\''''
_WORDS = r"(?P<constant>\b[0-9][\w.]*+)|(?P<word>\b[^\W\d]\w{0,23}\b)"
_PATTERNS = {
    language: f"(?P<comment>{comment})|(?P<string>{_STRING})|{_WORDS}"
    for languages, comment in _COMMENTS.items()
    for language in languages.split()
}
_PATTERNS["diff"] = r"(?m)(?P<string>^\+.*)|(?P<keyword>^-.*)|(?P<comment>^@@.*)"
_PATTERNS["html"] = _PATTERNS["xml"] = (
    r'(?P<comment><!--(?s:.*?)(?:-->|\Z))|(?P<name></?[\w:-]++)|(?P<string>(?<==)"[^"\n]*+"?)'
)
_KINDS = {
    Token.Keyword.Constant: "constant",
    Token.Name.Builtin: "constant",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
}


def code_frame(language: str) -> tuple[str, str]:
    return (
        f'<div class="code" dir="ltr"><div class="code-bar"><span>{escape(language)}</span>'
        '<button class="button quiet small needs-script" type="button" data-copy="">'
        '<span>Copy</span></button></div><pre tabindex="0"><code data-items="">',
        "</code></pre></div>",
    )


def code_lines(code: str, language: str) -> list[str]:
    """One element for each line, holding the line's own newline."""
    *lines, last = _highlight(code, language.lower()).split("\n")
    return [f"<span>{line}\n</span>" for line in lines] + ([f"<span>{last}</span>"] if last else [])


def _highlight(code: str, language: str) -> str:
    parts, end = [], 0
    for match in re.finditer(_PATTERNS[language], code) if language in _PATTERNS else ():
        kind = match.lastgroup
        if kind == "word":
            is_called = code.startswith("(", match.end())
            kind = _kind_of_word(match[0], language) or ("name" if is_called else None)
        if kind:
            lines = escape(match[0], quote=False).split("\n")
            parts.append(escape(code[end : match.start()], quote=False))
            parts.append(
                "\n".join(line and f'<span class="{kind}">{line}</span>' for line in lines)
            )
            end = match.end()
    return "".join(parts) + escape(code[end:], quote=False)


@lru_cache(maxsize=4096)
def _kind_of_word(word: str, language: str) -> str | None:
    _, kind, text = next(iter(_lexer(language).get_tokens_unprocessed(f"{word} ")))
    names = (name for family, name in _KINDS.items() if kind[: len(family)] == family)
    return next(names, None) if text.strip() == word else None


@cache
def _lexer(language: str) -> Lexer:
    try:
        return get_lexer_by_name(language, startinline=True)
    except ClassNotFound:
        # An older Pygments lacks some of the languages.
        return get_lexer_by_name("text")
