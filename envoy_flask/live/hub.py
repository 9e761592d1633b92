"""Every open socket of one process, and the one thread that feeds them: the broadcaster.

The broadcaster sends what has changed when the bus hints at it, and polls for what no hint brought.
Between changes it reads drafts from memory once a frame. With no socket open, it does not run.
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from flask import Flask
from sqlalchemy import bindparam, select

from envoy_flask.db.store import OUTAGES, Store
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.transactions import Topic
from envoy_flask.errors import LimitReached, Unavailable
from envoy_flask.live.bus import Bus
from envoy_flask.live.channel import Channel, follow_saved_text
from envoy_flask.live.drafts import Drafts
from envoy_flask.live.frames import ChatRenderer, Frame
from envoy_flask.live.sockets import NonBlockingSocket
from envoy_flask.person import Person

log = logging.getLogger(__name__)

FRAME_SECONDS = 0.05
SLOWEST_FRAME_SECONDS = 0.14
# Frames grow rarer when drawing them would take more of a core than this.
FRAMES_SHARE = 0.4
# While few replies are under way, a first token does not wait for a frame.
FIRST_TOKEN_SECONDS = 0.008
FEW_REPLIES = 20
HEARTBEAT_SECONDS = 25
POLL_SECONDS = 0.25
# Polls grow rarer by this much for each chat that they have to cover.
SECONDS_PER_CHAT = 0.0012

_REVISIONS = select(Chat.id, Chat.revision).where(Chat.id.in_(bindparam("chats")))


class Hub:
    def __init__(
        self,
        app: Flask,
        store: Store,
        bus: Bus,
        drafts: Drafts,
        max_sockets: int,
        is_paused: Callable[[Call], bool],
    ) -> None:
        self._store, self._bus, self.max_sockets = store, bus, max_sockets
        self.fits_threads = False
        """Whether gunicorn's hook has fitted `max_sockets` to the threads of this worker."""
        self.renderer = partial(ChatRenderer, app, bus, drafts, is_paused)
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._slow_lane = ThreadPoolExecutor(1, "envoy-drawing")
        self._streams: Counter[str] = Counter()
        self._broadcaster: threading.Thread | None = None
        self.closed = False
        self.socket_count = 0
        # Other threads only append here. The broadcaster alone touches what follows.
        self._tasks: deque[Callable[[], None]] = deque()
        self._channels: dict[str, dict[str, Channel]] = {}
        self._stale: dict[Channel, None] = {}
        self._active: set[Channel] = set()
        self._database_is_down = self._delayed = False
        bus.listen(self._hear)

    def chat_ids(self) -> set[str]:
        return set(self._channels.copy())

    @contextmanager
    def stream_slot(self, user_id: str, most: int) -> Iterator[None]:
        """A slot that also counts against its user. Raises `LimitReached` beyond `most`."""
        with self._lock:
            if self._streams[user_id] >= most:
                raise LimitReached(
                    f"You are at the limit of {most} open streams (ENVOY_MAX_STREAMS_PER_USER)."
                )
            self._streams[user_id] += 1
        try:
            with self.slot():
                yield
        finally:
            with self._lock:
                self._streams -= Counter([user_id])

    def check_room(self, for_visitor: bool = False) -> None:
        """The second half of the slots is kept for users."""
        limit = self.max_sockets // (2 if for_visitor else 1)
        if self.closed or self.socket_count >= limit:
            raise Unavailable(
                f"This process takes no more than {limit} sockets (ENVOY_MAX_SOCKETS)."
            )

    @contextmanager
    def slot(self, for_visitor: bool = False) -> Iterator[None]:
        """A place for anything that holds a server's thread. Raises `Unavailable` when full."""
        with self._lock:
            self.check_room(for_visitor)
            self.socket_count += 1
        try:
            yield
        finally:
            with self._lock:
                self.socket_count -= 1

    @contextmanager
    def watch(
        self, socket: NonBlockingSocket, chat_id: str, url: str, revision: int, person: Person
    ) -> Iterator[None]:
        """Feed a socket that is up to date as of `revision`, and that holds a `slot`."""
        with self._lock:
            self._ask(lambda: self._add(socket, chat_id, url, revision, person))
            if self._broadcaster is None:
                self._broadcaster = threading.Thread(
                    target=self._run, name="envoy-broadcaster", daemon=True
                )
                self._broadcaster.start()
        try:
            yield
        finally:
            self._ask(lambda: self._remove(socket, chat_id, url))

    def close(self) -> None:
        """Close every socket, so that pages reconnect to another process."""
        self.closed = True
        self._ask(self._close_channels)

    def _hear(self, topic: Topic, key: str) -> None:
        if topic == "chat" and key in self._channels:
            self._tasks.append(lambda: self._mark_stale(key))
            if not self._is_busy:
                self._wake.set()

    @property
    def _is_busy(self) -> bool:
        """While it is, changes are batched into the next frame and not sent one by one."""
        return len(self._active) > FEW_REPLIES

    def _ask(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        self._wake.set()

    def _add(
        self, socket: NonBlockingSocket, chat_id: str, url: str, revision: int, person: Person
    ) -> None:
        # One app can be reached under several prefixes, and frames hold links.
        channels = self._channels.setdefault(chat_id, {})
        if url not in channels:
            channels[url] = Channel(self._store, self.renderer(url, person), chat_id, revision)
        channels[url].add(socket, revision)
        self._stale[channels[url]] = None
        if self._delayed:
            channels[url].announce({"delayed": True})
        if self.closed:
            socket.close()

    def _remove(self, socket: NonBlockingSocket, chat_id: str, url: str) -> None:
        channels = self._channels[chat_id]
        channels[url].remove(socket)
        if channels[url].is_empty:
            self._active.discard(channels[url])
            self._stale.pop(channels.pop(url), None)
        if not channels:
            del self._channels[chat_id]

    def _mark_stale(self, chat_id: str) -> None:
        self._stale.update(dict.fromkeys(self._channels.get(chat_id, {}).values()))

    def _all(self) -> list[Channel]:
        return [channel for by_url in self._channels.values() for channel in by_url.values()]

    def _close_channels(self) -> None:
        for channel in self._all():
            channel.close()

    def _run(self) -> None:
        next_frame = next_poll = 0.0
        next_beat = time.monotonic() + HEARTBEAT_SECONDS
        while self._is_needed():
            self._wake.clear()
            while self._tasks:
                self._tasks.popleft()()
            now = time.monotonic()
            if now >= next_poll:
                next_poll = now + POLL_SECONDS + SECONDS_PER_CHAT * len(self._channels)
                self._poll()
            if now >= next_beat:
                next_beat = now + HEARTBEAT_SECONDS
                # JavaScript cannot see pings, and must detect a dead connection.
                for channel in self._all():
                    channel.announce({})
            if self._stale and not self._database_is_down:
                # One at a time, so that a burst of changes does not hold up the streams.
                self._refresh(next(iter(self._stale)))

            blank = self._awaiting_first_token()
            if now >= next_frame:
                next_frame = now + self._draw_frame()
            else:
                self._stream(blank)

            if not self._stale or self._database_is_down:
                has_work = self._active or self._tasks
                pause = (min(next_frame, next_poll) if has_work else next_poll) - time.monotonic()
                self._wake.wait(min(pause, FIRST_TOKEN_SECONDS) if blank else pause)

    def _awaiting_first_token(self) -> list[Channel]:
        if self._is_busy:
            return []
        return [c for c in self._active if c.renderer.reply and not c.renderer.reply.length]

    def _draw_frame(self) -> float:
        """Returns how long after this frame the next is due."""
        started = time.thread_time()
        self._stream(list(self._active))
        affordable = (time.thread_time() - started) / FRAMES_SHARE
        return min(max(affordable, FRAME_SECONDS), SLOWEST_FRAME_SECONDS)

    def _is_needed(self) -> bool:
        with self._lock:
            if not self._channels and not self._tasks:
                self._broadcaster = None
            return self._broadcaster is not None

    @contextmanager
    def _guarding(self, *channels: Channel) -> Iterator[None]:
        """An error in one chat must not end the thread. That chat's pages reconnect."""
        try:
            yield
        except OUTAGES:
            self._database_is_down = True
        except Exception:
            log.exception("Live updates failed for %s", [channel.chat_id for channel in channels])
            for channel in channels:
                self._stale.pop(channel, None)
                channel.close()

    def _refresh(self, channel: Channel) -> None:
        with self._guarding(channel):
            snapshot = None if channel.is_drawing else channel.read_news()
            del self._stale[channel]
            if snapshot and channel.is_slow_to_draw(snapshot):
                channel.is_drawing = True
                self._active.discard(channel)
                drawn = self._slow_lane.submit(channel.renderer.frame, snapshot)
                drawn.add_done_callback(
                    lambda _: self._ask(lambda: self._send_drawn(channel, drawn))
                )
            elif not channel.is_drawing:
                channel.send(channel.renderer.frame(snapshot) if snapshot else None)
                self._active.add(channel)

    def _send_drawn(self, channel: Channel, drawn: Future[Frame]) -> None:
        channel.is_drawing = False
        if not channel.is_empty:
            with self._guarding(channel):
                channel.send(drawn.result())
                self._stale[channel] = None

    def _stream(self, channels: list[Channel]) -> None:
        for channel in channels:
            behind = [socket for socket in channel.sockets if socket.is_behind]
            for socket in behind:
                socket.flush()
            if channel.renderer.reply:
                with self._guarding(channel):
                    channel.stream()
            elif not behind:
                self._active.discard(channel)

    def _poll(self) -> None:
        channels = self._all()
        with self._guarding(*channels):
            with self._store.glance() as connection:
                rows = connection.execute(_REVISIONS, {"chats": list(self._channels)})
                revisions = dict(rows.all())
            self._database_is_down = False
            for channel in channels:
                if revisions.get(channel.chat_id) != channel.revision:
                    self._stale[channel] = None
            follow_saved_text(self._store, self._active)

        delayed = self._database_is_down or self._bus.delayed
        if delayed != self._delayed:
            self._delayed = delayed
            for channel in channels:
                channel.announce({"delayed": delayed})
