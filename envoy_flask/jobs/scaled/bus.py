"""The bus on Redis pub/sub. Only its two threads talk to Redis, so no request waits for it.

A message is a JSON object with its `sender` and any of `hints`, `pieces` of drafts, and the chats
whose drafts were `missed`. Web processes listen on one channel, and workers on another. Each chat's
drafts have a channel of their own, to which only the processes that show it listen.
"""

import json
import logging
import threading
import time
from collections import defaultdict, deque
from typing import Any

from redis import RedisError

from envoy_flask.db.store import OUTAGES
from envoy_flask.db.tables.base import new_id
from envoy_flask.db.transactions import Topic
from envoy_flask.jobs.heartbeat import Heartbeat
from envoy_flask.jobs.runner import spawn
from envoy_flask.jobs.scaled.installation import TIMEOUT_SECONDS, Installation
from envoy_flask.jobs.scaled.relay import DraftPublisher, DraftSubscriber, DraftUpdate
from envoy_flask.live.bus import Bus
from envoy_flask.live.drafts import Drafts
from envoy_flask.live.hub import FIRST_TOKEN_SECONDS, FRAME_SECONDS

log = logging.getLogger(__name__)

_BACKLOG = 10_000
_TICK_SECONDS = 0.5
_LISTEN_SECONDS = 0.05
_TICKS_TO_ANSWER = round(TIMEOUT_SECONDS / _LISTEN_SECONDS)


class RedisBus(Bus):
    def __init__(self, installation: Installation, drafts: Drafts, heartbeat: Heartbeat) -> None:
        super().__init__()
        self._drafts, self._heartbeat = drafts, heartbeat
        self.installation = installation
        self._source, self._mirror = DraftPublisher(drafts), DraftSubscriber(drafts)
        self._outbox: deque[tuple[str, str, Any]] = deque(maxlen=_BACKLOG)
        self._wake = threading.Event()
        self._closed = threading.Event()
        self._sender: threading.Thread | None = None
        self._id = ""
        self._is_cut_off = False

    @property
    def delayed(self) -> bool:  # type: ignore[override]
        return self._is_cut_off or self._heartbeat.sees_no_worker

    def publish(self, topic: Topic, key: str) -> None:
        super().publish(topic, key)
        self._post("worker" if topic == "stop" else "web", "hints", (topic, key))

    def start(self) -> None:
        self._id = new_id()
        self._sender = spawn("redis-out", self._send_forever)
        spawn("redis-in", self._listen_forever)

    def close(self) -> None:
        self._closed.set()
        self._wake.set()
        if self._sender:
            self._sender.join(TIMEOUT_SECONDS)
        self.installation.redis.connection_pool.disconnect(inuse_connections=False)

    def _post(self, role: str, field: str, item: Any) -> None:
        self._outbox.append((role, field, item))
        self._wake.set()

    def _channel(self, role: str) -> str:
        return f"{self.installation.name()}.{role}"

    def _send_forever(self) -> None:
        drafts = self._drafts if self._heartbeat.role == "worker" else {}
        next_frame = 0.0
        while not self._closed.is_set():
            # A step's first hint wakes this thread, and its draft is in place by then.
            self._wake.wait(next_frame - time.monotonic() if drafts else None)
            self._wake.clear()
            pieces, now = [], time.monotonic()
            if drafts and now >= next_frame:
                pieces = self._source.news(now)
                # A reply's first token should not wait for a frame, unless others are streaming.
                blank = not any(draft.text or draft.reasoning for draft in drafts.copy().values())
                next_frame = now + (FIRST_TOKEN_SECONDS if blank else FRAME_SECONDS)
            self._send(pieces)
        self._send([])

    def _send(self, pieces: list[DraftUpdate]) -> None:
        """Publish everything that is waiting, as one message for each Redis channel."""
        messages: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for piece in pieces:
            messages[f"draft.{piece.chat_id}"]["pieces"].append(piece)
        for _ in range(len(self._outbox)):
            role, field, item = self._outbox.popleft()
            messages[role][field].append(item)
        try:
            together = self.installation.redis.pipeline(transaction=False)
            for role, fields in messages.items():
                message = json.dumps({"sender": self._id, **fields}, separators=(",", ":"))
                together.publish(self._channel(role), message)
            together.execute()
        except (RedisError, *OUTAGES):
            # The listening thread reports the outage, and polling makes up for the loss.
            pass

    def _listen_forever(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen()
            except Exception as error:
                if not self._is_cut_off and not self._closed.is_set():
                    expected = isinstance(error, (RedisError, *OUTAGES))
                    log.warning("Redis is out of reach: %s", error, exc_info=not expected)
                self._is_cut_off = True
            self._mirror.forget_silent(float("inf"))
            self._closed.wait(_TICK_SECONDS)

    def _listen(self) -> None:
        with self.installation.redis.pubsub() as subscription:
            subscription.subscribe(self._channel(self._heartbeat.role))
            ticked_at = followed_at = time.monotonic()
            followed: set[str] = set()
            # Count loop passes, not seconds, so that pausing this process does not look like an
            # outage.
            silent_ticks = 0
            while not self._closed.is_set():
                message = subscription.get_message(timeout=_LISTEN_SECONDS)
                now = time.monotonic()
                if now - followed_at >= _LISTEN_SECONDS:
                    followed, followed_at = self._follow(subscription, followed), now
                if message:
                    silent_ticks = 0
                    self._receive(message, now)
                elif (silent_ticks := silent_ticks + 1) == _TICKS_TO_ANSWER:
                    subscription.ping()
                elif silent_ticks == 2 * _TICKS_TO_ANSWER:
                    raise RedisError("It has stopped answering.")
                if now - ticked_at >= _TICK_SECONDS:
                    ticked_at = now
                    self._mirror.forget_silent(now)

    def _follow(self, subscription: Any, followed: set[str]) -> set[str]:
        shown = self.shown_chats() if self._heartbeat.role == "web" else set()
        for change, chat_ids in (
            (subscription.subscribe, shown - followed),
            (subscription.unsubscribe, followed - shown),
        ):
            if chat_ids:
                change(*(self._channel(f"draft.{chat_id}") for chat_id in chat_ids))
        for chat_id in shown - followed:
            self._post("worker", "missed", chat_id)
        return shown

    def _receive(self, message: dict[str, Any], now: float) -> None:
        if self._is_cut_off:
            log.info("Redis is back.")
            self._is_cut_off = False
        if message["type"] != "message":
            return
        fields = json.loads(message["data"])
        if fields["sender"] == self._id:
            return
        self._source.start_over(fields.get("missed", ()))
        for chat_id in self._mirror.take(map(DraftUpdate._make, fields.get("pieces", ())), now):
            self._post("worker", "missed", chat_id)
        for topic, key in fields.get("hints", ()):
            super().publish(topic, key)
