"""The tools that a prompt names, told apart from ordinary words and from fields' names."""

import difflib
import json
import re
from collections.abc import Mapping

from envoy_flask.tools.declaring import Tool

# Not a part of an address, a path, a file's name or a placeholder.
_NAME = re.compile(r"(?<![\w@/.{<$=#-])[A-Za-z][\w-]{0,63}(?![\w@/}>=-]|\.\w)")
_LIKE_CODE = re.compile(r"[a-z][a-z0-9]*(_+[a-z0-9]+|[A-Z][a-z0-9]+)+")
_AFTER_CALL = re.compile(r"\b(call(ing)?|invoke|run|tool( named| called)?) (the )?[`'\"*]*$", re.I)
_AFTER_USE = re.compile(r"\b(use|using) [`'\"*]*$", re.I)
_BEFORE_PURPOSE = re.compile(r"[`'\"*]*( (to|when|if|before|after|first)\b|[.;]|\s*$)")
_BEFORE_TOOL = re.compile(r"[`'\"*]* tool\b")
_BEFORE_BRACKET = re.compile(r"\((?!e?s\))")
_NEARBY = 30
_MISSPELT = 0.87


def tools_named(text: str, installed: Mapping[str, Tool]) -> list[str]:
    """Those that are installed, and what reads as the name of a tool that is not."""
    described = json.dumps([each.input_schema for each in installed.values()])
    fields = set(re.findall(r"[\w-]+", described))
    named: dict[str, None] = {}
    unknown: set[str] = set()
    for match in _NAME.finditer(text):
        name, is_code = match[0], bool(_LIKE_CODE.fullmatch(match[0]))
        before = text[max(0, match.start() - _NEARBY) : match.start()]
        after = text[match.end() : match.end() + _NEARBY]
        is_quoted = before.endswith("`") and after.startswith(("`", "("))
        if name in installed:
            is_marked = _BEFORE_TOOL.match(after) or _BEFORE_BRACKET.match(after)
            if is_code or "_" in name or is_marked or (is_quoted and name not in fields):
                named[name] = None
        elif name not in fields and (is_code or is_quoted):
            if _is_called(before, after, is_snake="_" in name):
                named[name] = None
            elif is_code:
                unknown.add(name)
    misspelt = (n for n in sorted(unknown) if difflib.get_close_matches(n, installed, 1, _MISSPELT))
    return list(dict.fromkeys([*named, *misspelt]))


def _is_called(before: str, after: str, *, is_snake: bool) -> bool:
    """Brands such as eBay look like code too, so only the plainest signs count for them."""
    if _BEFORE_TOOL.match(after) or _BEFORE_BRACKET.match(after):
        return True
    if _AFTER_CALL.search(before):
        return is_snake or before.endswith("`")
    return is_snake and bool(_AFTER_USE.search(before) and _BEFORE_PURPOSE.match(after))
