"""OpenAI's Responses protocol: writing the request. Nothing is stored with the provider."""

import re
from collections.abc import Iterator

from envoy_flask.providers.history import data_url
from envoy_flask.providers.http.provider import Json, WireProvider, takes_temperature, tool_choice
from envoy_flask.providers.messages import AssistantMessage, Blob, Message, Request, UserMessage
from envoy_flask.providers.openai_responses.reply import ResponsesReader

# These answer 400 when they are asked for reasoning that they do not have.
_NOT_REASONING = re.compile(r"(ft:)?(gpt-[34]|chatgpt-|gpt-5-chat)")


class Responses(WireProvider):
    path = "/responses"

    def write(self, request: Request) -> tuple[Json, ResponsesReader]:
        options = request.options
        body: Json = {
            "model": request.model,
            "input": [item for message in request.messages for item in _items(message)],
            "stream": not options.no_streaming,
            "store": False,
        }
        if not _NOT_REASONING.match(request.model):
            body["include"] = ["reasoning.encrypted_content"]
        if request.system.strip():
            body["instructions"] = request.system
        tools: list[Json] = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.portable_schema,
                "strict": False,
            }
            for tool in request.tools
        ]
        if options.web_search and all(tool["name"] != "web_search" for tool in tools):
            tools.append({"type": "web_search"})
        if tools:
            body["tools"] = tools
        if choice := tool_choice(request):
            named = {"type": "function", "name": choice}
            body["tool_choice"] = choice if choice in {"required", "none"} else named
        if options.max_output:
            body["max_output_tokens"] = options.max_output
        if effort := options.reasoning_effort:
            body["reasoning"] = {"effort": effort} | (
                {} if effort == "none" else {"summary": "auto"}
            )
        if takes_temperature(request):
            body["temperature"] = options.temperature
        return body, ResponsesReader(request)


def _items(message: Message) -> Iterator[Json]:
    if isinstance(message, UserMessage):
        yield {"role": "user", "content": _content(message.text, message.files)}
        return
    yield from _output(message)
    for each in message.exchanges:
        output = _content(each.result.text, each.result.files)
        yield {"type": "function_call_output", "call_id": each.call.id, "output": output}


def _output(step: AssistantMessage) -> list[Json]:
    """The step's own items in their order, or plain ones if another model wrote it."""
    plain = [{"role": "assistant", "content": step.text}] if step.text else []
    items: list[Json] = step.opaque["items"] if step.opaque else plain
    calls = (
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in (exchange.call for exchange in step.exchanges)
    )
    output = []
    for item in items:
        if item.get("type") != "function_call":
            output.append(item)
        elif call := next(calls, None):
            output.append(item | call)
    output += calls
    while output and output[-1].get("type") == "reasoning":
        output.pop()  # Refused without the item that it led to.
    return output


def _content(text: str, files: tuple[Blob, ...]) -> str | list[Json]:
    return [{"type": "input_text", "text": text}, *map(_file, files)] if files else text


def _file(file: Blob) -> Json:
    if file.is_image:
        return {"type": "input_image", "image_url": data_url(file), "detail": "auto"}
    return {"type": "input_file", "filename": file.name, "file_data": data_url(file)}
