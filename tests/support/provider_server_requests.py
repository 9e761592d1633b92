"""A request as the loopback provider received it, readable without knowing its protocol."""

import json
from dataclasses import dataclass
from itertools import dropwhile, takewhile


@dataclass
class Received:
    protocol: str
    """`messages`, `chat` or `responses`."""
    path: str
    body: dict
    headers: dict[str, str]
    """With names in lower case."""

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        if self.protocol == "chat":
            first = self.body["messages"][0]
            return text_of(first["content"]) if first["role"] == "system" else ""
        return text_of(self.body.get("system") or self.body.get("instructions") or "")

    @property
    def tool_names(self):
        tools = [tool.get("function", tool) for tool in self.body.get("tools", [])]
        return [tool.get("name") or tool["type"] for tool in tools]

    @property
    def transcript(self):
        """Each `(kind, text)` in order, of the kinds `user`, `assistant`, `call` and `result`."""
        read = {"messages": _of_message, "chat": _of_chat_message, "responses": _of_item}
        items = self.body.get("messages") or self.body["input"]
        return [entry for item in items for entry in read[self.protocol](item)]

    @property
    def results(self):
        """The results of the last step, parsed if JSON. Empty if that step called nothing."""
        backwards = dropwhile(lambda entry: entry[0] == "user", reversed(self.transcript))
        last = takewhile(lambda entry: entry[0] == "result", backwards)
        return [_parsed(text) for _, text in last][::-1]

    @property
    def user_texts(self):
        return [text for kind, text in self.transcript if kind == "user"]

    @property
    def last_user_text(self):
        return self.user_texts[-1]


def text_of(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _of_message(message):
    for block in blocks_of(message):
        if block["type"] == "text":
            yield message["role"], block["text"]
        elif block["type"] == "tool_use":
            yield "call", block["name"]
        elif block["type"] == "tool_result":
            yield "result", text_of(block["content"])


def _of_chat_message(message):
    if message["role"] != "system" and (text := text_of(message.get("content"))):
        yield "result" if message["role"] == "tool" else message["role"], text
    for call in message.get("tool_calls", []):
        yield "call", call["function"]["name"]


def _of_item(item):
    if "role" in item:
        yield item["role"], text_of(item["content"])
    elif item["type"] == "function_call":
        yield "call", item["name"]
    elif item["type"] == "function_call_output":
        yield "result", text_of(item["output"])


def _parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
