"""The reply that is being written, rendered as far as it has come.

Its text arrives from a draft in memory or from the database, whichever is ahead. Both hold a
beginning of the same text, so counting characters is enough to join them.
"""

from markupsafe import Markup

from envoy_flask.db.tables.chat import Message
from envoy_flask.live.drafts import Cursor, Draft
from envoy_flask.live.markdown import MarkdownStream, Patch, render_markdown

_CHARS_PER_FRAME = 8000


class GrowingText:
    def __init__(self) -> None:
        self.length = 0
        self._unrendered = ""
        self._parts: list[str] = []
        self._stream = MarkdownStream()
        self._pieces: list[str] = []
        self._cursor = Cursor()

    @property
    def html(self) -> Markup:
        """The HTML of all the text so far. Later patches apply to it."""
        if self._unrendered:
            self._stream.feed(self._unrendered)
            self._unrendered = ""
        return self._stream.html

    def extend(self, text: str, offset: int = 0) -> Patch | None:
        """Take what is new in `text`, which begins `offset` characters into the whole."""
        if new := text[self.length - offset :]:
            self.length += len(new)
            self._parts.append(new)
            self._unrendered += new
        # A burst is spread over several frames, so that other chats get theirs in between.
        new, self._unrendered = (
            self._unrendered[:_CHARS_PER_FRAME],
            self._unrendered[_CHARS_PER_FRAME:],
        )
        return self._stream.feed(new) if new else None

    def read(self, pieces: list[str]) -> Patch | None:
        if pieces is not self._pieces:
            self._pieces, self._cursor = pieces, Cursor()
        if len(pieces) == self._cursor.items and not self._unrendered:
            return None
        offset, text = self._cursor.advance(pieces)
        return self.extend(text, offset)

    def finish(self, text: str) -> Markup:
        """The HTML of the stored text, reusing what is rendered already."""
        if not text.startswith("".join(self._parts)):
            return render_markdown(text)
        rest, self._unrendered = self._unrendered + text[self.length :], ""
        self._stream.feed(rest, final=True)
        return self.html


class Reply:
    def __init__(self, message: Message) -> None:
        self.message_id = message.id
        self.attempt = message.attempt
        self.text = GrowingText()
        self.reasoning = GrowingText()

    @property
    def length(self) -> int:
        return self.text.length + self.reasoning.length

    def is_of(self, message: Message) -> bool:
        return (message.id, message.attempt) == (self.message_id, self.attempt)

    def is_drafted_in(self, draft: Draft) -> bool:
        return draft.message_id == self.message_id and draft.attempt == self.attempt

    def read(self, draft: Draft | None) -> tuple[Patch | None, Patch | None]:
        """Patches for the text and for the reasoning."""
        if draft is None or not self.is_drafted_in(draft):
            return self.text.extend(""), self.reasoning.extend("")
        return self.text.read(draft.text), self.reasoning.read(draft.reasoning)
