"""Joining the HTTP chunks that arrived together, before the HTTP library parses them.

A provider sends each token as a chunk, and the library takes longer over one than all the rest of
reading it. It still judges the answer: whatever is not a small, plain chunk reaches it unchanged.
"""

import re
from collections.abc import Callable

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_SIZE = re.compile(rb"(?!0+\r)([0-9a-fA-F]{1,4})\r\n")
_START_OF_SIZE = re.compile(rb"[0-9a-fA-F]{0,4}\r?")


class JoinedChunks:
    """The bytes of one answer. As with a socket, an empty read is their end."""

    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self._head = self._unread = b""
        self.read = self._read_head

    def begin_body(self, *, is_chunked: bool) -> None:
        self.read = self._read_chunks if is_chunked else self._read_the_rest

    def _read_head(self) -> bytes:
        """Stops where the head does, so that the body begins at a chunk."""
        data, seen = self._read_the_rest(), len(self._head)
        self._head += data
        # A SOCKS proxy's handshake comes first, and is not an HTTP head.
        if self._head.startswith(b"HTTP/") and (end := _END_OF_HEAD.search(self._head)):
            data, self._unread = self._head[seen : end.end()], self._head[end.end() :]
            self._head = b""
        return data

    def _read_chunks(self) -> bytes:
        while True:
            data, parts, start, end = self._unread, [], 0, 0
            while size := _SIZE.match(data, start):
                end = size.end() + int(size[1], 16)
                if not data.startswith(b"\r\n", end):
                    break
                parts.append(data[size.end() : end])
                start = end + 2
            if parts:
                self._unread, joined = data[start:], b"".join(parts)
                return b"%x\r\n%b\r\n" % (len(joined), joined)
            is_unfinished = len(data) < end if size else _START_OF_SIZE.fullmatch(data)
            if not (is_unfinished and (more := self._receive())):
                self.read = self._read_the_rest
                return self.read()
            self._unread += more

    def _read_the_rest(self) -> bytes:
        data, self._unread = self._unread, b""
        return data or self._receive()
