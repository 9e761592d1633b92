"""A scripted model for outside agents, which ask OpenAI's two APIs for whole replies."""

import json
import threading
from contextlib import contextmanager
from uuid import uuid4

from werkzeug import Request, Response
from werkzeug.serving import make_server


@contextmanager
def model_on_loopback(reply):
    """Yield a base URL. `reply` turns the tool results so far into text or a (name, arguments)."""

    @Request.application
    def answer(request):
        shape = _response if request.path.endswith("/responses") else _completion
        body = {"id": uuid4().hex, "model": request.json["model"]} | shape(request.json, reply)
        return Response(json.dumps(body), mimetype="application/json")

    server = make_server("127.0.0.1", 0, answer)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}/v1"
    finally:
        server.shutdown()


def _response(body, reply):
    said = reply([_text(item["output"]) for item in body["input"] if "output" in item])
    if isinstance(said, str):
        content = [{"type": "output_text", "text": said, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": uuid4().hex, **_function(*said)}
    output = [item | {"id": uuid4().hex, "status": "completed"}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output}


def _completion(body, reply):
    said = reply([_text(each["content"]) for each in body["messages"] if each["role"] == "tool"])
    if isinstance(said, str):
        message, reason = {"content": said}, "stop"
    else:
        call = {"id": uuid4().hex, "type": "function", "function": _function(*said)}
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "finish_reason": reason, "message": message | {"role": "assistant"}}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def _function(name, arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def _text(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)
