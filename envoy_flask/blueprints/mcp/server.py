"""MCP over streamable HTTP, in the stateless revision and in those that begin with `initialize`.

A session's id only names a conversation, so any process can answer any request.
"""

import base64
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from importlib.metadata import version
from typing import Any

from flask import Blueprint, Response, request, stream_with_context
from sqlalchemy import bindparam, select

from envoy_flask.blueprints import csrf
from envoy_flask.blueprints.access import agents_too
from envoy_flask.blueprints.api.bodies import json_value
from envoy_flask.blueprints.current import agent, idempotency_key, person, rt
from envoy_flask.blueprints.mcp import shapes
from envoy_flask.blueprints.mcp.shapes import Json
from envoy_flask.blueprints.oauth.discovery import challenge
from envoy_flask.blueprints.view import public_url
from envoy_flask.blueprints.viewing import require_access_still, wait_for
from envoy_flask.calls import direct
from envoy_flask.calls.gathering import Gatherer
from envoy_flask.db.tables.attachment import Attachment
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.direct import DirectCaller
from envoy_flask.errors import BadInput, LimitReached, Missing, NotAllowed, NotSignedIn, Unavailable

bp = Blueprint("mcp", __name__)
bp.after_request(challenge)

CURRENT = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26")

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_CONVERSATION_KEY, _SESSION_HEADER = "envoy/conversation", "Mcp-Session-Id"
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_HEADER_MISMATCH, _UNSUPPORTED_VERSION = -32020, -32022
_WITH_BATCHES, _BATCH_SIZE = "2025-03-26", 32
_PROGRESS_SECONDS = 5
_QUICK_SECONDS, _NO_SLOT_SECONDS = 0.1, 1
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_FILES = (
    select(Attachment.name, Attachment.media_type, Attachment.data)
    .where(Attachment.call_id == bindparam("call"))
    .order_by(Attachment.position)
)


class _Fault(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        self.error: Json = {"code": code, "message": message} | ({"data": data} if data else {})


@bp.post("/mcp/<toolset>", strict_slashes=False)
@agents_too
def serve(toolset: str) -> Response:
    # A client's clock also runs while the call's rules do.
    answer_by = time.monotonic() + rt.settings.agent_wait_seconds
    csrf.check_origin()
    if agent() is None:
        raise NotAllowed("This is for agents' tokens. Make one on the API tokens page.")
    direct.admit(rt.calls, person(), toolset, agent())
    try:
        body = json_value()
    except BadInput as refusal:
        return _json({"id": None, "error": _Fault(_PARSE_ERROR, refusal.message).error}, 400)
    if isinstance(body, list):
        return _serve_batch(toolset, body, answer_by)
    if _needs_no_answer(body):
        return Response(status=202)
    return _Exchange(toolset, _object(body), answer_by).respond()


def _needs_no_answer(message: Any) -> bool:
    """A notification, or an unsolicited response. Neither can cancel or approve a call."""
    return _object(message).get("jsonrpc") == "2.0" and not {"id", "method"} <= message.keys()


def _serve_batch(toolset: str, batch: list[Any], answer_by: float) -> Response:
    problem = None
    # A request that names no revision counts as one of 2025-03-26.
    if request.headers.get("MCP-Protocol-Version", _WITH_BATCHES) != _WITH_BATCHES:
        problem = f"Only revision {_WITH_BATCHES} has batches. Send each request by itself."
    elif not 0 < len(batch) <= _BATCH_SIZE:
        problem = f"A batch has from 1 to {_BATCH_SIZE} messages."
    elif any(_object(each).get("method") == "initialize" for each in batch):
        problem = "`initialize` cannot be part of a batch."
    if problem:
        return _json({"id": None, "error": _Fault(_INVALID_REQUEST, problem).error}, 400)
    # Every call is made before any is waited for, so that they share the wait.
    begun: list[Iterator[Json]] = []
    for message in (_object(each) for each in batch if not _needs_no_answer(each)):
        exchange = _Exchange(toolset, message, answer_by)
        try:
            begun.append(exchange.begin())
        except _Fault as fault:
            begun.append(iter([{"id": exchange.id, "error": fault.error}]))
    if not begun:
        return Response(status=202)
    answers = ",".join(_encoded(answer) for *_, answer in begun)
    require_access_still()
    return Response(f"[{answers}]", mimetype="application/json")


class _Exchange:
    def __init__(self, toolset: str, message: Json, answer_by: float) -> None:
        self.toolset, self.message, self.id = toolset, message, message.get("id")
        self.answer_by = answer_by
        self.params = _object(message.get("params"))
        self.meta = _object(self.params.get("_meta"))
        self.is_current = _VERSION_KEY in self.meta

    def begin(self) -> Iterator[Json]:
        """Carry the request out. What is returned waits, and ends with the response."""
        self._check_envelope()
        self.conversation = self._conversation()
        if self.message["method"] == "tools/call":
            return self._call()
        return iter([self._reply(self._about(self.message["method"]))])

    def respond(self) -> Response:
        try:
            messages = self.begin()
        except _Fault as fault:
            code = fault.error["code"]
            status = 404 if code == _NO_SUCH_METHOD else 400
            # To an older client, a 404 says that its session has ended.
            is_plain = not self.is_current and code in (_NO_SUCH_METHOD, _INVALID_PARAMS)
            return _json({"id": self.id, "error": fault.error}, 200 if is_plain else status)
        method = self.message["method"]
        has_progress = method == "tools/call" and "progressToken" in self.meta
        if has_progress and request.accept_mimetypes["text/event-stream"]:
            frames = (
                f"event: message\ndata: {_encoded(each)}\n\n" for each in self._streamed(messages)
            )
            stream = stream_with_context(frames)
            return Response(
                stream, mimetype="text/event-stream", headers={"X-Accel-Buffering": "no"}
            )
        *_, answer = messages
        if method == "tools/call":
            require_access_still()
        response = _json(answer)
        if method == "initialize":
            response.headers[_SESSION_HEADER] = secrets.token_urlsafe(24)
        return response

    def _caller(self) -> AbstractContextManager[DirectCaller]:
        return direct.admitted_caller(rt.calls, person(), self.toolset, agent(), self.conversation)

    def _conversation(self) -> direct.Conversation | None:
        name, session = self.meta.get(_CONVERSATION_KEY), request.headers.get(_SESSION_HEADER)
        try:
            if name is None and session:
                return direct.Conversation(session, is_session=True)
            return direct.Conversation.named(name)
        except BadInput as refusal:
            raise _Fault(_INVALID_PARAMS, refusal.message) from None

    def _check_envelope(self) -> None:
        method, headers = self.message.get("method"), request.headers
        is_whole = isinstance(method, str) and isinstance(self.id, str | int)
        if self.message.get("jsonrpc") != "2.0" or not is_whole:
            raise _Fault(_INVALID_REQUEST, "This is not a JSON-RPC 2.0 request.")
        named = headers.get("MCP-Protocol-Version")
        if self.is_current:
            expected = {"MCP-Protocol-Version": self.meta[_VERSION_KEY], "Mcp-Method": method}
            sent = {name: headers.get(name) for name in expected}
            if method == "tools/call":
                expected["Mcp-Name"] = self.params.get("name")
                sent["Mcp-Name"] = _decoded(headers.get("Mcp-Name"))
            for name, value in expected.items():
                if sent[name] != value:
                    raise _Fault(_HEADER_MISMATCH, f"The {name} header does not match the body.")
        known = (CURRENT,) if self.is_current else (None, *WITH_HANDSHAKE)
        if named not in known and method != "initialize":
            versions = {"supported": [CURRENT, *WITH_HANDSHAKE], "requested": named}
            raise _Fault(_UNSUPPORTED_VERSION, "Unsupported protocol version", versions)

    def _about(self, method: str) -> Json:
        if method == "ping":
            return {}
        if method not in ("initialize", "server/discover", "tools/list"):
            raise _Fault(_NO_SUCH_METHOD, f"There is no method {method[:100]!r}.")
        with self._caller() as caller, rt.app.app_context():
            gatherer = Gatherer.of(rt.calls, caller)
            tools = gatherer.offered() if method == "tools/list" else []
        toolbox = gatherer.toolbox
        if method == "tools/list":
            listed = [shapes.tool_json(t, toolbox) for t in tools if t.name != shapes.OUTCOME]
            return {"tools": [*listed, shapes.OUTCOME_TOOL], **_UNCACHED}
        server = {"name": f"envoy-{self.toolset}", "version": version("envoy-flask")}
        offer = {"capabilities": {"tools": {}}, "instructions": toolbox.description}
        if method == "server/discover":
            info = {"_meta": {"io.modelcontextprotocol/serverInfo": server}}
            return offer | info | _UNCACHED | {"supportedVersions": [CURRENT, *WITH_HANDSHAKE]}
        wanted = self.params.get("protocolVersion")
        agreed = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
        return offer | {"protocolVersion": agreed, "serverInfo": server}

    def _call(self) -> Iterator[Json]:
        name, arguments = self.params.get("name"), self.params.get("arguments") or {}
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise _Fault(_INVALID_PARAMS, "Give the tool's name, and its arguments as an object.")
        try:
            if name == shapes.OUTCOME:
                made = direct.Made(str(arguments.get("call_id")))
            else:
                made = self._make(name, arguments)
            call = None if made.tool else direct.read(rt.calls, made.call_id, agent())
        except (BadInput, LimitReached, Missing) as refusal:
            return iter([self._reply(shapes.refusal_json(refusal.message))])
        rt.db.session.rollback()
        if call and name != shapes.OUTCOME and call.plugin is None:
            raise _Fault(_INVALID_PARAMS, f"There is no tool named {call.tool!r}.")
        return self._follow(made)

    def _make(self, name: str, arguments: Json) -> direct.Made:
        with self._caller() as caller:
            return direct.make(
                rt.calls,
                caller,
                name,
                arguments,
                key=idempotency_key(),
                resends=True,
                token=agent(),
                conversation=self.conversation,
            )

    def _streamed(self, messages: Iterator[Json]) -> Iterator[Json]:
        """Once a stream has begun, it is too late for a 401."""
        try:
            for message in messages:
                if "id" in message:
                    require_access_still()
                yield message
        except NotSignedIn as refusal:
            yield {"id": self.id, "error": _Fault(_INVALID_REQUEST, refusal.message).error}

    def _follow(self, made: direct.Made) -> Iterator[Json]:
        """Yield progress notifications, and then the response."""
        url = public_url(f"/approvals/{made.call_id}")
        files = []
        if not (call := self._quick_outcome(made)):
            yield from self._wait(made.call_id, url)
            call = direct.read(rt.calls, made.call_id)
            files = _files_of(call)
        tool = made.tool or rt.catalog.inventory(call.owner).tools.get(call.tool)
        yield self._reply(shapes.result_json(call, tool, url, files, made.is_repeat))

    def _quick_outcome(self, made: direct.Made) -> Call | None:
        """Most calls end at once, in this process, and their job hands them over."""
        if not made.ending or "progressToken" in self.meta:
            return None
        made.ending.wait(min(self.answer_by - time.monotonic(), _QUICK_SECONDS))
        return made.ending.call

    def _wait(self, call_id: str, url: str) -> Iterator[Json]:
        said, said_at, count = "", 0.0, 0
        seconds = self.answer_by - time.monotonic()
        with ExitStack() as held:
            try:
                held.enter_context(
                    rt.hub.stream_slot(person().id, rt.settings.max_streams_per_user)
                )
            except (Unavailable, LimitReached):
                is_pending = direct.status_of(rt.calls, call_id) == "pending"
                seconds = 0 if is_pending else min(seconds, _NO_SLOT_SECONDS)
            for _ in held.enter_context(closing(wait_for(call_id, seconds))):
                if "progressToken" not in self.meta:
                    continue
                if (call := direct.read(rt.calls, call_id)).is_settled:
                    continue
                now, progress = time.monotonic(), shapes.progress_of(call, url)
                if progress != said or now - said_at > _PROGRESS_SECONDS:
                    said, said_at, count = progress, now, count + 1
                    token = self.meta.get("progressToken")
                    news = {"progressToken": token, "progress": count, "message": progress}
                    yield {"method": "notifications/progress", "params": news}

    def _reply(self, result: Json) -> Json:
        return {
            "id": self.id,
            "result": result | {"resultType": "complete"} if self.is_current else result,
        }


def _files_of(call: Call) -> list[Any]:
    if not call.files:
        return []
    with rt.store.glance() as connection:
        return list(connection.execute(_FILES, {"call": call.id}))


def _decoded(header: str | None) -> str | None:
    """A value that a header cannot carry comes as `=?base64?...?=`. None if that is malformed."""
    if header is None or not (header.startswith("=?base64?") and header.endswith("?=")):
        return header
    try:
        return base64.b64decode(header.removeprefix("=?base64?")[:-2], validate=True).decode()
    except ValueError:
        return None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _encoded(message: Json) -> str:
    return json.dumps({"jsonrpc": "2.0"} | message)


def _json(message: Json, status: int = 200) -> Response:
    return Response(_encoded(message), status, mimetype="application/json")
