"""Anthropic's Messages protocol: writing the request, which the official SDK then sends."""

import hashlib
import importlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import httpx2

from envoy_flask.providers.anthropic.reply import MessagesReader
from envoy_flask.providers.anthropic.thinking import always_thinks, thinking
from envoy_flask.providers.history import encoded
from envoy_flask.providers.http.connection import Connection
from envoy_flask.providers.http.provider import Json, WireProvider, tool_choice
from envoy_flask.providers.http.reply import json_object
from envoy_flask.providers.messages import (
    AssistantMessage,
    Blob,
    Exchange,
    Message,
    Request,
    UserMessage,
)

_API_VERSION = "2026-10-21"
_MAX_OUTPUT = 16_384
_CACHED = {"type": "ephemeral"}
_SDK_HEADERS_KEPT = {"accept", "user-agent"}


class AnthropicMessages(WireProvider):
    path = "/v1/messages"
    models_path = "/v1/models?limit=1000"

    def own_headers(self) -> dict[str, str]:
        key = {"x-api-key": self._api_key} if self._api_key else {}
        return {**key, "anthropic-version": _API_VERSION}

    def warm_up(self) -> None:
        super().warm_up()
        importlib.import_module("anthropic")

    def send(self, connection: Connection, body: bytes, headers: dict[str, str]) -> Iterator[bytes]:
        import anthropic  # Slow and large, so only where it is used.

        sdk = connection.sdk = connection.sdk or anthropic.Anthropic(
            api_key=self._api_key or "none",
            base_url=self.base_url,
            http_client=connection.client,
            max_retries=0,
            open_telemetry=False,
        )
        # Its defaults include ANTHROPIC_CUSTOM_HEADERS, which may be meant for another address.
        unwanted = {"authorization", *map(str.lower, sdk.default_headers)} - _SDK_HEADERS_KEPT
        try:
            response = sdk.post(
                self.path,
                cast_to=httpx2.Response,
                content=body,
                options={"headers": {**dict.fromkeys(unwanted, anthropic.omit), **headers}},
                stream=True,
            )
            yield from response.iter_bytes()
        except anthropic.APIConnectionError as error:
            # Its cause says which failure it was. Only a header that the SDK refused has none.
            raise error.__cause__ or httpx2.LocalProtocolError("") from None

    def write(self, request: Request) -> tuple[Json, MessagesReader]:
        tools: list[Json] = [
            {"name": t.name, "description": t.description, "input_schema": t.portable_schema}
            for t in request.tools
        ]
        if request.options.web_search and all(tool["name"] != "web_search" for tool in tools):
            tools.append({"type": "web_search_20250305", "name": "web_search"})
        system = _system(request)
        transcript = _Transcript(system, tools)
        transcript.write(request.messages)
        body: Json = {
            "model": request.model,
            "max_tokens": request.options.max_output or _MAX_OUTPUT,
            "stream": not request.options.no_streaming,
            "messages": transcript.messages,
            "cache_control": _CACHED,
        }
        if system.strip():
            # A second cache breakpoint, so that chats with the same tools and prompt share it.
            body["system"] = [{"type": "text", "text": system, "cache_control": _CACHED}]
        if tools:
            body["tools"] = tools
        choice = tool_choice(request)
        forced = choice not in {None, "none"} and not always_thinks(request.model)
        if choice and (forced or choice == "none"):
            general = {"required": {"type": "any"}, "none": {"type": "none"}}
            body["tool_choice"] = general.get(choice, {"type": "tool", "name": choice})
        body |= thinking(
            request.model, request.options.reasoning_effort, body["max_tokens"], forced=forced
        )
        return body, MessagesReader(request, transcript.fingerprint)


class _Transcript:
    """The `messages` of a request, with a running fingerprint of everything written so far.

    Thinking is signed together with what preceded it. Each reply keeps the fingerprint of the
    request that it answered, and goes back as it came only while that still matches.
    """

    def __init__(self, system: str, tools: list[Json]) -> None:
        self.messages: list[Json] = []
        self._hash = hashlib.sha256(json.dumps([system, tools], sort_keys=True).encode())

    @property
    def fingerprint(self) -> str:
        return self._hash.hexdigest()

    def write(self, messages: Sequence[Message]) -> None:
        for position, message in enumerate(messages):
            if isinstance(message, UserMessage):
                self._add("user", [*map(_file, message.files), _text(message.text)])
                continue
            following = messages[position + 1] if position + 1 < len(messages) else None
            self._add("assistant", self._content(message, following))
            self._add("user", map(_result, message.exchanges))
        if self.messages[-1]["role"] == "assistant" and not self._resumes(messages[-1]):
            self._add("user", [_text("Continue.")])

    def _content(self, message: AssistantMessage, following: Message | None) -> list[Json]:
        opaque = message.opaque or {}
        # A pending server-side search is valid only if the paused reply was continued.
        goes_on = following is None or (
            isinstance(following, AssistantMessage) and following.opaque is not None
        )
        if opaque.get("prefix") == self.fingerprint and (goes_on or not opaque.get("searching")):
            blocks = opaque["blocks"]
        else:
            blocks = [_text(message.text)] if message.text else []
        calls = map(_call, message.exchanges)
        placed = [next(calls, None) if block["type"] == "tool_use" else block for block in blocks]
        return [*filter(None, placed), *calls]

    def _resumes(self, last: Message) -> bool:
        opaque = last.opaque if isinstance(last, AssistantMessage) else None
        return bool(opaque and self.messages[-1]["content"][-1] is opaque["blocks"][-1])

    def _add(self, role: str, blocks: Iterable[Json]) -> None:
        for block in blocks:
            if not self.messages or self.messages[-1]["role"] != role:
                self.messages.append({"role": role, "content": []})
            self.messages[-1]["content"].append(block)
            self._hash.update(json.dumps([role, block], sort_keys=True).encode())


def _system(request: Request) -> str:
    """If the model rejects a forced call, ask in the prompt, on every step so that it caches."""
    choice = tool_choice(replace(request, first_step=True))
    if choice in {None, "none"} or not always_thinks(request.model):
        return request.system
    which = "a tool" if choice == "required" else f"the tool {choice}"
    return f"{request.system}\n\nAfter each message from the user, begin by calling {which}."


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _file(file: Blob) -> Json:
    source = {"type": "base64", "media_type": file.media_type, "data": encoded(file)}
    if file.is_image:
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": file.name[:200] or "document"}


def _call(exchange: Exchange) -> Json:
    call = exchange.call
    arguments = json_object(call.arguments)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _result(exchange: Exchange) -> Json:
    result = exchange.result
    block: Json = {"type": "tool_result", "tool_use_id": exchange.call.id, "content": result.text}
    if result.is_error:
        block["is_error"] = True
    elif result.files:  # A failed result may hold only text.
        block["content"] = [_text(result.text), *map(_file, result.files)]
    return block
