"""An MCP server on the standard library alone, which starts fast and misbehaves on request.

    stub_server.py FOLDER [PORT]    over stdio, or with a port over streamable HTTP

Files in FOLDER steer it: while `hang` exists it answers nothing, with `refuse` it will not start,
and `tools.json` replaces its tools. It appends each call that it receives to `calls`.
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
SESSION = str(os.getpid())
HARMLESS = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}
TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": HARMLESS}
    for name in ("echo", "answer", "die", "stall", "environment", "files.read")
]


def wait_while(name):
    while (FOLDER / name).exists():
        time.sleep(0.01)


def call(name, arguments):
    with (FOLDER / "calls").open("a") as calls:
        print(name, file=calls)
    if name == "die":
        os._exit(1)
    if name == "stall":
        wait_while("stall")
    if name == "answer":
        return arguments
    text = json.dumps(dict(os.environ) if name == "environment" else arguments)
    return {"result": {"content": [{"type": "text", "text": text}]}}


def listing(cursor):
    path = FOLDER / "tools.json"
    tools = json.loads(path.read_text()) if path.exists() else TOOLS
    return {"tools": tools[2:]} if cursor == "" else {"tools": tools[:2], "nextCursor": ""}


def reply_to(request):
    wait_while("hang")
    params = request.get("params", {})
    if request["method"] == "initialize":
        reply = {
            "result": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "stub", "version": "1"},
            }
        }
    elif request["method"] == "tools/list":
        reply = {"result": listing(params.get("cursor"))}
    elif request["method"] == "tools/call":
        reply = call(params["name"], params.get("arguments"))
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != "Bearer token-of-the-stub":
            self.respond(401)
        elif self.headers.get("Mcp-Session-Id", SESSION) != SESSION:
            self.respond(404)
        elif request.get("params", {}).get("arguments") == {"streaming": True}:
            self.respond(200, b"id: 1\nretry: 10\ndata:\n\n", "text/event-stream")
            reply_to(request)
        elif status := (request.get("params", {}).get("arguments") or {}).get("status"):
            self.respond(status)
        elif "id" in request:
            self.respond(200, reply_to(request).encode())
        else:
            self.respond(202)

    def respond(self, status, body=b"", media_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Mcp-Session-Id", SESSION)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if (FOLDER / "refuse").exists():
    sys.exit(f"The key {os.environ.get('API_KEY')} has expired")
(FOLDER / "pid").write_text(SESSION)
if sys.argv[2:]:
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    print("listening", flush=True)
    server.serve_forever()
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(reply_to(message), flush=True)
