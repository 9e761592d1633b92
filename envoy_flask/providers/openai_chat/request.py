"""OpenAI's Chat Completions protocol, which most other servers copy: writing the request."""

from collections.abc import Iterator, Sequence

from envoy_flask.providers.history import data_url
from envoy_flask.providers.http.provider import Json, WireProvider, takes_temperature, tool_choice
from envoy_flask.providers.messages import (
    AssistantMessage,
    Blob,
    Message,
    Request,
    ToolSpec,
    UserMessage,
)
from envoy_flask.providers.openai_chat.reply import ChatReader

# Gemini's documented stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_CACHED: Json = {"cache_control": {"type": "ephemeral"}}
# OpenRouter lists an app's address in public, so the installation's own is not given.
_ATTRIBUTION = {
    "http-referer": "http://localhost/envoy-flask",
    "x-openrouter-title": "Envoy",
    "x-title": "Envoy",
}


class ChatCompletions(WireProvider):
    path = "/chat/completions"

    def own_headers(self) -> dict[str, str]:
        return super().own_headers() | (_ATTRIBUTION if self.preset.is_router else {})

    def write(self, request: Request) -> tuple[Json, ChatReader]:
        preset, options = self.preset, request.options
        is_cached = preset.is_router and "claude" in request.model
        prompt = (
            [_parts(request.system)[0] | _CACHED]
            if is_cached and request.system
            else request.system
        )
        system = [{"role": "system", "content": prompt}] if request.system.strip() else []
        body: Json = {
            "model": request.model,
            "messages": [*system, *self._messages(request.messages)],
            "stream": not options.no_streaming,
        }
        if is_cached:
            body |= _CACHED
        if body["stream"] and not preset.reports_usage_unasked:
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [self._tool(tool) for tool in request.tools]
        if choice := tool_choice(request):
            named = {"type": "function", "function": {"name": choice}}
            body["tool_choice"] = choice if choice in {"required", "none"} else named
        if options.max_output:
            body[preset.output_limit_field] = options.max_output
        if preset.thinks_unless_disabled and choice not in {None, "none"}:
            body["thinking"] = {"type": "disabled"}
        elif options.reasoning_effort:
            body["reasoning_effort"] = options.reasoning_effort
        if takes_temperature(request):
            body["temperature"] = options.temperature
        return body, ChatReader(request, preset)

    def _tool(self, tool: ToolSpec) -> Json:
        function: Json = {"name": tool.name, "description": tool.description}
        schema = tool.plain_schema if self.preset.plain_schemas else tool.portable_schema
        # Gemini has refused an object without properties, and takes a function without a schema.
        if schema["properties"] or not self.preset.plain_schemas:
            function["parameters"] = schema
        return {"type": "function", "function": function}

    def _messages(self, history: Sequence[Message]) -> list[Json]:
        """Many chat templates insist that roles alternate, so neighbours of one role are joined."""
        messages: list[Json] = []
        for message in (each for entry in history for each in self._written(entry)):
            roles = (messages[-1]["role"] if messages else None, message["role"])
            if roles == ("tool", "user") and self.preset.demands_reply_to_results:
                messages.append({"role": "assistant", "content": "(I have the results.)"})
            elif roles in {("user", "user"), ("assistant", "assistant")}:
                message["content"] = _joined(messages.pop()["content"], message["content"])
            messages.append(message)
        return messages

    def _written(self, message: Message) -> Iterator[Json]:
        if isinstance(message, UserMessage):
            yield _user(message.text, message.files)
            return
        yield self._assistant(message)
        for each in message.exchanges:
            yield {"role": "tool", "tool_call_id": each.call.id, "content": each.result.text}
        # A tool's message holds only text, so its images follow in a message of the user's.
        for each in message.exchanges:
            if each.result.files:
                note = f"(Files that the call {each.call.id} to {each.call.name} returned.)"
                yield _user(note, each.result.files)

    def _assistant(self, step: AssistantMessage) -> Json:
        opaque = step.opaque or {}
        message: Json = {"role": "assistant", "content": step.text, **opaque.get("reasoning", {})}
        if thinking := message.pop("thinking", None):
            thought = {"type": "thinking", "thinking": _parts(thinking)}
            message["content"] = [thought, *_parts(step.text)]
        if self.preset.demands_reasoning:
            message.setdefault("reasoning_content", "")
        if not step.exchanges:
            return message
        calls: list[Json] = [
            {
                "id": each.call.id,
                "type": "function",
                "function": {"name": each.call.name, "arguments": each.call.arguments},
            }
            for each in step.exchanges
        ]
        for call, extra in zip(calls, opaque.get("extra_content", ()), strict=False):
            if extra:
                call["extra_content"] = extra
        if self.preset.demands_signatures:
            calls[0].setdefault("extra_content", _UNSIGNED)
        return {**message, "content": message["content"] or None, "tool_calls": calls}


def _user(text: str, files: tuple[Blob, ...]) -> Json:
    return {"role": "user", "content": [*_parts(text), *map(_file, files)] if files else text}


def _file(file: Blob) -> Json:
    if file.is_image:
        return {"type": "image_url", "image_url": {"url": data_url(file)}}
    return {"type": "file", "file": {"filename": file.name, "file_data": data_url(file)}}


def _parts(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _joined(first: str | list[Json], second: str | list[Json] | None) -> str | list[Json]:
    if isinstance(first, list) or isinstance(second, list):
        return [*_parts(first), *_parts(second)]
    return f"{first}\n\n{second}" if second else first
