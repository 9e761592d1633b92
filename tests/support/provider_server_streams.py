"""A scripted reply as each wire protocol streams it."""

import json
import secrets

from tests.support.provider_server_rules import flat_blocks, sign, thinking_signature

PIECE = object()
"""Follows each piece of text, where the server may pause."""

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error_body(protocol, status, message):
    error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
    return {"type": "error", "error": error} if protocol == "messages" else {"error": error}


def events(request, reply):
    write = {"messages": _messages, "chat": _chat, "responses": _responses}[request.protocol]
    stop = reply.stop or ("tool_calls" if reply.calls else "stop")
    pieces = [reply.text] if isinstance(reply.text, str) else reply.text
    calls = [(n, a if isinstance(a, str) else json.dumps(a)) for n, a in reply.calls]
    for event in write(request, reply, stop, [piece for piece in pieces if piece], calls):
        if event is PIECE:
            yield event
        elif isinstance(event, str):
            yield f"data: {event}\n\n".encode()
        else:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n".encode()


def _id(prefix):
    return prefix + secrets.token_hex(10)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _messages(request, reply, stop, pieces, calls):
    index = -1

    def block(start, kind=None, field=None, parts=(), end=None):
        nonlocal index
        index += 1
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for part in parts:
            delta = {"type": kind, field: part}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            if kind == "text_delta":
                yield PIECE
        if end:
            yield {"type": "content_block_delta", "index": index, "delta": end}
        yield {"type": "content_block_stop", "index": index}

    def use(kind, id, name, arguments):
        start = {"type": kind, "id": id, "name": name, "input": {}}
        return block(start, "input_json_delta", "partial_json", _halves(arguments))

    def found(id):
        return block({"type": "web_search_tool_result", "tool_use_id": id, "content": []})

    body, before = request.body, flat_blocks(request.body)
    message = {"id": _id("msg_"), "type": "message", "role": "assistant", "content": []}
    usage = reply.usage and {"input_tokens": reply.usage[0], "output_tokens": 1}
    yield {"type": "message_start", "message": {**message, "model": body["model"], "usage": usage}}
    if reply.reasoning:
        signature = thinking_signature(body, before, reply.reasoning)
        start = {"type": "thinking", "thinking": "", "signature": ""}
        end = {"type": "signature_delta", "signature": signature}
        yield from block(start, "thinking_delta", "thinking", _halves(reply.reasoning), end)
    if before[-1][1]["type"] == "server_tool_use":
        yield from found(before[-1][1]["id"])
    for query in reply.searches if stop != "pause" else ():
        id = _id("srvtoolu_")
        yield from use("server_tool_use", id, "web_search", json.dumps({"query": query}))
        yield from found(id)
    if pieces:
        yield from block({"type": "text", "text": ""}, "text_delta", "text", pieces)
    if stop == "pause":
        query = json.dumps({"query": " ".join(reply.searches)})
        yield from use("server_tool_use", _id("srvtoolu_"), "web_search", query)
    for name, arguments in calls:
        yield from use("tool_use", _id("toolu_"), name, arguments)
    if reply.error:
        yield error_body("messages", 529, reply.error)
    elif not reply.end_early:
        names = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}
        delta = {"stop_reason": (names | {"pause": "pause_turn"}).get(stop, stop)}
        usage = reply.usage and {"output_tokens": reply.usage[1]}
        yield {"type": "message_delta", "delta": delta, "usage": usage}
        yield {"type": "message_stop"}


def _chat(request, reply, stop, pieces, calls):
    head = {"id": _id("chatcmpl-"), "object": "chat.completion.chunk", "created": 0}
    head["model"] = request.model

    def chunk(finish_reason=None, **delta):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant", content="")
    for part in _halves(reply.reasoning) if reply.reasoning else ():
        yield chunk(reasoning_content=part)
    for piece in pieces:
        yield chunk(content=piece)
        yield PIECE
    for index, (name, arguments) in enumerate(calls):
        call = {"index": index, "id": _id("call_"), "type": "function"}
        yield chunk(tool_calls=[{**call, "function": {"name": name, "arguments": ""}}])
        for part in _halves(arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": part}}])
    if reply.error:
        yield error_body("chat", 500, reply.error)
    elif not reply.end_early:
        yield chunk({"refusal": "content_filter"}.get(stop, stop))
        if reply.usage:
            counts = dict(zip(("prompt_tokens", "completion_tokens"), reply.usage, strict=True))
            yield {**head, "choices": [], "usage": {**counts, "total_tokens": sum(reply.usage)}}
        yield "[DONE]"


def _responses(request, reply, stop, pieces, calls):
    output = []
    response = {"id": _id("resp_"), "object": "response", "model": request.model, "output": []}

    def item(whole, empty, *inner):
        place = {"output_index": len(output)}
        yield {"type": "response.output_item.added", **place, "item": whole | empty}
        for event in inner:
            yield event if event is PIECE else {**event, **place, "item_id": whole["id"]}
        yield {"type": "response.output_item.done", **place, "item": whole}
        output.append(whole)

    yield {"type": "response.created", "response": response | {"status": "in_progress"}}
    if reply.reasoning:
        id, summary = _id("rs_"), [{"type": "summary_text", "text": reply.reasoning}]
        whole = {"type": "reasoning", "id": id, "summary": summary}
        if "reasoning.encrypted_content" in request.body.get("include", ()):
            whole["encrypted_content"] = sign(request.model, id, reply.reasoning)
        delta = {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
        deltas = [delta | {"delta": part} for part in _halves(reply.reasoning)]
        yield from item(whole, {"summary": [], "encrypted_content": "provisional"}, *deltas)
    for query in reply.searches:
        whole = {"type": "web_search_call", "id": _id("ws_"), "status": "completed"}
        yield from item(whole | {"action": {"type": "search", "query": query}}, {})
    if pieces:
        part = {"type": "output_text", "text": "", "annotations": []}
        whole = {"type": "message", "id": _id("msg_"), "role": "assistant", "status": "completed"}
        whole |= {"phase": "commentary" if calls else "final_answer"}
        whole["content"] = [part | {"text": "".join(pieces)}]
        inner = [{"type": "response.content_part.added", "content_index": 0, "part": part}]
        delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        for piece in pieces:
            inner += [delta | {"delta": piece}, PIECE]
        yield from item(whole, {"content": [], "status": "in_progress"}, *inner)
    for number, (name, arguments) in enumerate(calls, 1):
        status = "incomplete" if stop == "length" and number == len(calls) else "completed"
        whole = {"type": "function_call", "id": _id("fc_"), "call_id": _id("call_"), "name": name}
        whole |= {"arguments": arguments, "status": status}
        delta = {"type": "response.function_call_arguments.delta"}
        deltas = [delta | {"delta": part} for part in _halves(arguments)]
        yield from item(whole, {"arguments": "", "status": "in_progress"}, *deltas)
    usage = reply.usage and dict(zip(("input_tokens", "output_tokens"), reply.usage, strict=True))
    response = response | {"output": output, "usage": usage, "status": "completed"}
    if reply.error:
        response |= {"status": "failed", "error": {"code": "server_error", "message": reply.error}}
    elif reason := {"length": "max_output_tokens", "refusal": "content_filter"}.get(stop):
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if not reply.end_early:
        yield {"type": f"response.{response['status']}", "response": response}
