"""One watched chat in one process: its sockets, and what they have been sent so far."""

from collections.abc import Iterable

from sqlalchemy import case, func, select

from envoy_flask.db.core_rows import find_row
from envoy_flask.db.store import Store
from envoy_flask.db.tables.chat import Chat, Message
from envoy_flask.live.frames import ChatRenderer, Frame, encode, patch_frame
from envoy_flask.live.snapshot import Snapshot, read_changes
from envoy_flask.live.sockets import NonBlockingSocket, packet

_QUICK_CHARS = 20_000


class Channel:
    """Only the broadcaster thread uses it, so all sockets get the same frames in the same order."""

    def __init__(self, store: Store, renderer: ChatRenderer, chat_id: str, revision: int) -> None:
        self._store = store
        self.chat_id = chat_id
        self.renderer = renderer
        self.revision = revision
        self.sockets: set[NonBlockingSocket] = set()
        self._newcomers: set[NonBlockingSocket] = set()
        self.length_at_last_poll = 0
        self.is_drawing = False
        """Another thread has its renderer, so the broadcaster leaves it alone."""

    @property
    def is_empty(self) -> bool:
        return not self.sockets and not self._newcomers

    @property
    def is_written_here(self) -> bool:
        """Whether this process writes the reply that it shows."""
        draft, reply = self.renderer.drafts.get(self.chat_id), self.renderer.reply
        return bool(draft and reply and reply.is_drafted_in(draft) and not draft.is_relayed)

    def add(self, socket: NonBlockingSocket, revision: int) -> None:
        """Add a socket. It is sent the full text first, and patches only after that."""
        self._newcomers.add(socket)
        self.revision = min(self.revision, revision)

    def remove(self, socket: NonBlockingSocket) -> None:
        self.sockets.discard(socket)
        self._newcomers.discard(socket)

    def read_news(self) -> Snapshot | None:
        with self._store.read() as db:
            chat = find_row(db.connection(), Chat, self.chat_id)
            has_news = chat is not None and (
                chat.revision != self.revision or (chat.state == "responding" and self._newcomers)
            )
            snapshot = read_changes(db, chat, self.revision) if chat and has_news else None
        self.sockets |= self._newcomers
        self._newcomers.clear()
        if snapshot:
            self.revision = snapshot.chat.revision
        elif chat is None:
            self.close()
        return snapshot

    def is_slow_to_draw(self, snapshot: Snapshot) -> bool:
        draft = self.renderer.drafts.get(self.chat_id)
        texts = [*draft.text, *draft.reasoning] if draft else []
        texts += (text for each in snapshot.messages for text in (each.text, each.reasoning))
        return sum(map(len, texts)) > _QUICK_CHARS

    def stream(self) -> None:
        if reply := self.renderer.reply:
            self.send(patch_frame(reply, *reply.read(self.renderer.drafts.get(self.chat_id))))

    def send(self, frame: Frame | None) -> None:
        if frame:
            data = packet(encode(frame))
            for socket in self.sockets:
                socket.sendall(data)

    def announce(self, frame: Frame) -> None:
        """Send to the new sockets too: they stay new during a database outage."""
        data = packet(encode(frame))
        for socket in self.sockets | self._newcomers:
            socket.sendall(data)

    def close(self) -> None:
        self.renderer.reply = None
        for socket in self.sockets | self._newcomers:
            socket.close()


def follow_saved_text(store: Store, channels: Iterable[Channel]) -> None:
    """Read replies from the database when another process writes them and no draft came."""
    replies = {c: c.renderer.reply for c in channels if c.renderer.reply and not c.is_written_here}
    idle = {c: reply for c, reply in replies.items() if reply.length == c.length_at_last_poll}
    if idle:
        # Where two channels follow one message, read from the place of the one that is behind.
        ordered = sorted(idle.values(), key=lambda reply: -reply.length)
        text_at = {reply.message_id: reply.text.length for reply in ordered}
        reasoning_at = {reply.message_id: reply.reasoning.length for reply in ordered}
        unseen = select(
            Message.id,
            Message.attempt,
            func.substr(Message.text, case(text_at, value=Message.id) + 1),
            func.substr(Message.reasoning, case(reasoning_at, value=Message.id) + 1),
        ).where(Message.id.in_(list(text_at)), Message.status == "running")
        with store.peek() as db:
            saved = {(row[0], row[1]): (row[2], row[3]) for row in db.execute(unseen)}
        for channel, reply in idle.items():
            text, reasoning = saved.get((reply.message_id, reply.attempt), ("", ""))
            text_patch = reply.text.extend(text, text_at[reply.message_id])
            reasoning_patch = reply.reasoning.extend(reasoning, reasoning_at[reply.message_id])
            channel.send(patch_frame(reply, text_patch, reasoning_patch))
    for channel, reply in replies.items():
        channel.length_at_last_poll = reply.length
