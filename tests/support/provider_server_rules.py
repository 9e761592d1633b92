"""What the real providers refuse, so that the loopback provider refuses it too.

A Chat Completions request under `/mistral/`, `/groq/`, `/deepseek/` or `/gemini/` also gets that
provider's own rules.
"""

import hashlib
import json
import re

from jsonschema import Draft202012Validator, SchemaError

from tests.support.provider_server_requests import blocks_of, text_of

NAME = r"[A-Za-z0-9_-]{1,64}"
IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
MESSAGES_FIELDS = {
    *("model", "max_tokens", "messages", "system", "stream", "tools", "tool_choice", "thinking"),
    *("output_config", "cache_control", "metadata", "stop_sequences", "service_tier"),
}
ALWAYS_THINKING = {"claude-sonnet-5-5", "claude-opus-5-5", "claude-fable-5-1"}
NOT_REASONING = {"gpt-4o", "gpt-4.1-mini", "gpt-5-chat-latest"}
_valid_schemas = set()


class Refused(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Refused(message)


def check(request):
    rules = {"messages": _check_messages, "chat": _check_chat, "responses": _check_responses}
    body = request.body
    try:
        need(body["model"] and "stream" in body, "model and stream are required")
        need(body["stream"] or "stream_options" not in body, "stream_options needs stream")
        is_capped = request.protocol != "messages" and "gpt" in body["model"]
        need(not is_capped or len(request.tool_names) <= 128, "tools: array too long")
        need(r"\\p{" not in json.dumps(body.get("tools")), "a pattern is not a 'regex'")
        need(body.get("tools") != [], "tools may not be empty")
        need("tool_choice" not in body or "tools" in body, "tool_choice needs tools")
        need(len(set(request.tool_names)) == len(request.tool_names), "tool names must be unique")
        rules[request.protocol](request)
    except (LookupError, TypeError, ValueError) as error:
        raise Refused(f"malformed request: {error!r}") from error


def sign(*facts):
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def flat_blocks(body):
    return [(m["role"], block) for m in body["messages"] for block in blocks_of(m)]


def thinking_signature(body, blocks_before, thinking):
    """Anthropic binds thinking to the model, the prompt, the tools and all that came before."""
    system = text_of(body.get("system"))
    return sign(body["model"], system, body.get("tools"), blocks_before, thinking)


def _check_tool(name, schema):
    need(re.fullmatch(NAME, name), f"tool name {name!r} does not match {NAME}")
    need(schema.get("type") == "object", f"{name}: the schema must be of type object")
    need("properties" in schema, f"{name}: object schema missing properties")
    need(not {"anyOf", "oneOf", "allOf", "$ref"} & set(schema), f"{name}: combinator at top level")
    if (text := json.dumps(schema)) not in _valid_schemas:
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            raise Refused(f"{name}: invalid schema: {error.message}") from error
        _valid_schemas.add(text)


def _check_arrays(name, node):
    if isinstance(node, dict):
        need(node.get("type") != "array" or "items" in node, f"{name}: array missing items")
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        _check_arrays(name, child)


def _check_call(id, name, pattern, seen):
    need(re.fullmatch(pattern, id), f"call id {id!r} does not match {pattern}")
    need(id not in seen, f"call id {id!r} is not unique")
    need(re.fullmatch(NAME, name), f"call name {name!r} does not match {NAME}")
    seen.add(id)


def _check_messages(request):
    body, messages = request.body, request.body["messages"]
    need("anthropic-version" in request.headers, "anthropic-version header is required")
    need(not (extra := set(body) - MESSAGES_FIELDS), f"{extra}: Extra inputs are not permitted")
    need(body["max_tokens"] > 0, "max_tokens must be positive")
    need("system" not in body or request.system.strip(), "system text must be non-empty")
    thinking = body.get("thinking", {"type": "disabled"})
    forced = body.get("tool_choice", {}).get("type") in {"any", "tool"}
    need(not forced or thinking["type"] == "disabled", "thinking with a forced tool_choice")
    if body["model"] in ALWAYS_THINKING:
        need(not forced, "tool_choice of type tool or any is not supported for this model")
        need("thinking" not in body or thinking["type"] == "adaptive", "only adaptive thinking")
    if body["model"].endswith("-4-6"):
        need(body.get("output_config") != {"effort": "xhigh"}, "xhigh is not supported")
    if thinking["type"] == "enabled":
        need(1024 <= thinking["budget_tokens"] < body["max_tokens"], "bad budget_tokens")
    for tool in body.get("tools", []):
        if "type" not in tool:
            _check_tool(tool["name"], tool["input_schema"])
            for key in tool["input_schema"]["properties"]:
                need(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), f"property key {key!r} is illegal")
    need(messages[0]["role"] == "user", "the first message must be the user's")

    seen, waiting = set(), []
    for message in messages:
        blocks = blocks_of(message)
        need(blocks, "messages must have non-empty content")
        need("thinking" not in blocks[-1]["type"], "the final block cannot be thinking")
        answers = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
        need(sorted(answers) == sorted(waiting), f"tool_use {waiting} has tool_result {answers}")
        need(all(b["type"] == "tool_result" for b in blocks[: len(answers)]), "results come first")
        waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
        for block in blocks:
            _check_block(block, seen)
    need(not waiting, f"tool_use {waiting} has no tool_result")

    flat = flat_blocks(body)
    answered = {block.get("tool_use_id") for _, block in flat}
    for position, (_, block) in enumerate(flat):
        if block["type"] == "thinking":
            signature = thinking_signature(body, flat[:position], block["thinking"])
            need(block["signature"] == signature, "Invalid `signature` in `thinking` block")
        if block["type"] == "server_tool_use" and position < len(flat) - 1:
            need(block["id"] in answered, "server_tool_use without its result")
    if messages[-1]["role"] == "assistant":
        paused = any(b["type"] == "server_tool_use" for b in blocks_of(messages[-1]))
        need(paused, "This model does not support assistant message prefill")


def _check_block(block, seen):
    match block["type"]:
        case "text":
            need(block["text"].strip(), "text content blocks must contain non-whitespace text")
        case "tool_use":
            _check_call(block["id"], block["name"], r"[A-Za-z0-9_-]+", seen)
            need(isinstance(block["input"], dict), "tool_use.input must be an object")
        case "tool_result":
            need(block["content"] or not block.get("is_error"), "an error needs content")
            for part in blocks_of(block) if block["content"] else ():
                need(part["type"] == "text" or not block.get("is_error"), "an error is only text")
                _check_block(part, seen)
        case "image":
            need(block["source"]["media_type"] in IMAGE_TYPES, "unsupported image type")
        case "document":
            need(block["source"]["media_type"] == "application/pdf", "unsupported document type")
        case other:
            known = other in {"thinking", "redacted_thinking", "server_tool_use"}
            need(known or other.endswith("_tool_result"), f"unknown block type {other}")


def _check_chat(request):
    body, flavour = request.body, request.path.split("/")[1]
    need("x-api-key" not in request.headers, "another provider's header")
    need(flavour != "mistral" or "stream_options" not in body, "Extra inputs are not permitted")
    if flavour == "deepseek" and body.get("tool_choice", "none") != "none":
        need(body.get("thinking") == {"type": "disabled"}, "thinking with this tool_choice")
    for tool in (tool["function"] for tool in body.get("tools", [])):
        if "parameters" not in tool:
            continue
        need(flavour != "gemini" or tool["parameters"]["properties"], "properties is empty")
        _check_tool(tool["name"], tool["parameters"])
        _check_arrays(tool["name"], tool["parameters"])
        need(flavour != "gemini" or "$ref" not in json.dumps(tool), 'Unknown name "$ref"')
    seen, waiting, previous = set(), set(), None
    for message in body["messages"]:
        role, content, calls = message["role"], message.get("content"), message.get("tool_calls")
        need(calls != [], "tool_calls may not be empty")
        need(content or calls, f"a message of the {role} needs content")
        if role == "tool":
            need(message["tool_call_id"] in waiting, "a tool message must answer a call")
            need(isinstance(content, str), "a tool message holds only text")
            waiting.remove(message["tool_call_id"])
        else:
            need(not waiting, f"calls {waiting} have no tool message")
            need(role != previous, "roles must alternate")
        need((flavour, previous, role) != ("mistral", "tool", "user"), "'user' after role 'tool'")
        need(flavour != "groq" or "reasoning_content" not in message, "reasoning_content")
        if role == "assistant" and flavour == "deepseek":
            need("reasoning_content" in message, "reasoning_content must be passed back")
        if calls and flavour == "gemini":
            need("extra_content" in calls[0], "Function call is missing a thought_signature")
        for call in calls or ():
            pattern = r"[A-Za-z0-9]{9}" if flavour == "mistral" else r".{1,40}"
            _check_call(call["id"], call["function"]["name"], pattern, seen)
            arguments = json.loads(call["function"]["arguments"], parse_constant=int)
            need(isinstance(arguments, dict), "arguments must be a JSON object")
            waiting.add(call["id"])
        previous = role
    need(not waiting and previous in {"user", "tool"}, "the last message must be user or tool")


def _check_responses(request):
    body, items = request.body, request.body["input"]
    need("x-api-key" not in request.headers, "another provider's header")
    need(body.get("store") is False, "store must be false")
    need(body["model"] not in NOT_REASONING or "include" not in body, "no encrypted content")
    for tool in body.get("tools", []):
        if tool["type"] == "function":
            need(tool.get("strict") is False, "strict defaults to true, which this schema is not")
            _check_tool(tool["name"], tool["parameters"])
            _check_arrays(tool["name"], tool["parameters"])
    seen, waiting = set(), set()
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        match item.get("type", "message"):
            case "function_call":
                _check_call(item["call_id"], item["name"], r".{1,64}", seen)
                waiting.add(item["call_id"])
            case "function_call_output":
                need(item["call_id"] in waiting, "No tool call found for function call output")
                waiting.remove(item["call_id"])
            case "reasoning":
                signature = sign(body["model"], item["id"], text_of(item["summary"]))
                need(item.get("encrypted_content") == signature, "encrypted content not verified")
                need(following.get("role") != "user", "reasoning without its following item")
            case "message":
                need(item["content"], "a message needs content")
                wrong = "input_" if item["role"] == "assistant" else "output_"
                for part in item["content"] if isinstance(item["content"], list) else ():
                    need(not part["type"].startswith(wrong), f"Invalid value: {part['type']}")
            case other:
                need(other == "web_search_call", f"unknown item type {other}")
    need(not waiting, f"No tool output found for function call {waiting}")
