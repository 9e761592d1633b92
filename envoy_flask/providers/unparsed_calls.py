"""Noticing a call that came as text, because the model's server did not parse it."""

import re

from envoy_flask.providers.http.reply import json_object
from envoy_flask.providers.messages import Request

NOTICE = (
    "The model wrote a tool call as text, so nothing ran: its server did not parse the call. An "
    "operator can check that server's chat template and tool parser."
)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_MARKUP = re.compile(
    r"</?(?:\w+:)?(?:tool_calls?|tool_use|function_calls?)>|<(?:function|invoke name)="
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<[|｜](?:python_tag|tool[_▁]call)|to=functions\."
)


def holds_a_call(text: str, request: Request) -> bool:
    if not request.tools:
        return False
    if _MARKUP.search(_CODE.sub("", text)):
        return True
    whole = json_object(text.strip().strip("`").removeprefix("json")) or {}
    has_arguments = "arguments" in whole or "parameters" in whole
    return has_arguments and any(whole.get("name") == tool.name for tool in request.tools)
