"""Code blocks: their frame, with a copy button, and their highlighted lines."""

from functools import cache
from html import escape

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType

# A model picks the language, and a few of Pygments' rarer lexers take exponential time.
_LANGUAGES = frozenset(
    "bash c c# c++ cpp cs csharp css dart diff docker dockerfile elixir go golang graphql "  # noqa: SIM905
    "haskell hcl html http ini java javascript jinja js json jsx kotlin lua make makefile nginx "
    "php postgresql powershell py python r rb rs ruby rust scala scss sh shell sql swift "
    "terraform toml ts tsx typescript xml yaml yml zsh".split()
)
_LONGEST_HIGHLIGHTED_LINE = 400
_CLASSES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Generic.Deleted: "keyword",
    Token.String: "string",
    Token.Generic.Inserted: "string",
    Token.Number: "constant",
    Token.Keyword.Constant: "constant",
    Token.Name.Builtin: "constant",
    Token.Name.Attribute: "constant",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Name.Tag: "name",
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
    language = language.lower()
    if language in _LANGUAGES and max(map(len, code.split("\n"))) <= _LONGEST_HIGHLIGHTED_LINE:
        html = "".join(
            _highlight(text, _class_of(kind))
            for _, kind, text in _lexer(language).get_tokens_unprocessed(code)
        )
    else:
        html = escape(code, quote=False)
    *lines, last = html.split("\n")
    return [f"<span>{line}\n</span>" for line in lines] + ([f"<span>{last}</span>"] if last else [])


def _highlight(text: str, name: str | None) -> str:
    text = escape(text, quote=False)
    if name is None:
        return text
    return "\n".join(part and f'<span class="{name}">{part}</span>' for part in text.split("\n"))


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, startinline=True)


@cache
def _class_of(kind: _TokenType) -> str | None:
    return _CLASSES.get(kind) or (_class_of(kind.parent) if kind.parent else None)
