"""A chat that is open in a browser's tab: a real websocket that notes when each token arrives."""

import asyncio
import json
import re
import time
import uuid
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import httpx2
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from benchmarks.speed.markdown import TOKEN_NUMBER
from benchmarks.speed.provider import Provider, Reply

_PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Turn:
    lost: int
    first_token_seconds: float
    """From sending the message. The provider answers at once, so the server added all of it."""


class Tab(ABC):
    socket: ClientConnection

    def __init__(self, provider: Provider, url: str) -> None:
        self.provider, self.url = provider, url
        self.delays: list[float] = []
        self.bytes_received = 0
        self._reply = Reply([])
        self._arrived: dict[str, float] = {}
        self._ended = asyncio.Event()

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    async def _say(self, text: str) -> None: ...

    @abstractmethod
    async def _ends_turn(self, frame: str) -> bool: ...

    async def open(self) -> Self:
        await self._connect()
        self._reader = asyncio.create_task(self._read())
        return self

    def close(self) -> None:
        self._reader.cancel()
        self.socket.transport.abort()

    async def ask(self, reply: Reply) -> Turn:
        self._reply, self._arrived = reply, {}
        self._ended.clear()
        self.provider.expected[reply.number] = reply
        sent = time.monotonic()
        await self._say(reply.prompt)
        await asyncio.wait_for(self._ended.wait(), _PATIENCE_SECONDS)
        del self.provider.expected[reply.number]
        first = min(self._arrived.values(), default=float("inf"))
        return Turn(len(reply.tokens) - len(self._arrived), first - sent)

    async def _dial(self, path: str, headers: dict[str, str] | None = None) -> None:
        # Compression is off for all: Envoy declines it, and it would cost the others CPU.
        self.socket = await connect(
            "ws" + self.url.removeprefix("http") + path,
            additional_headers=headers,
            compression=None,
            proxy=None,
            ping_interval=None,
            max_size=None,
            open_timeout=_PATIENCE_SECONDS,
        )

    async def _read(self) -> None:
        with suppress(ConnectionClosed):
            async for frame in self.socket:
                assert isinstance(frame, str)
                now = time.monotonic()
                self.bytes_received += len(frame)
                written, arrived = self._reply.written, self._arrived
                for number in TOKEN_NUMBER.findall(frame):
                    if number not in arrived and int(number) < len(written):
                        arrived[number] = now
                        self.delays.append(now - written[int(number)])
                if await self._ends_turn(frame):
                    self._ended.set()
        self._ended.set()


class EnvoyTab(Tab):
    has_sidebar = False

    def __init__(self, provider: Provider, http: httpx2.AsyncClient, token: str, chat: str) -> None:
        super().__init__(provider, str(http.base_url).rstrip("/"))
        self.http, self.chat = http, chat
        self.headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
        self.waiting = asyncio.Event()

    async def _connect(self) -> None:
        path = f"/chats/{self.chat}/live"
        if self.has_sidebar:
            drawn = (await self.http.get("/sidebar", headers=self.headers)).raise_for_status()
            path += "?sidebar=" + re.findall(r'data-digest="(\w+)"', drawn.text)[0]
        await self._dial(path, self.headers)
        await self.socket.recv()

    async def _say(self, text: str) -> None:
        self.waiting.clear()
        path = f"/chats/{self.chat}/messages"
        (await self.http.post(path, data={"text": text}, headers=self.headers)).raise_for_status()

    async def _ends_turn(self, frame: str) -> bool:
        if '"state":"waiting"' in frame:
            self.waiting.set()
        if frame == '{"sidebar":true}':
            (await self.http.get("/sidebar", headers=self.headers)).raise_for_status()
        return '"state":"idle"' in frame


class RelayTab(Tab):
    async def _connect(self) -> None:
        await self._dial("/chat")

    async def _say(self, text: str) -> None:
        await self.socket.send(text)

    async def _ends_turn(self, frame: str) -> bool:
        return frame == "[end]"


class ChainlitTab(Tab):
    """Speaks Socket.IO as Chainlit's page does: 40 joins, 42 is an event, and 3 answers a ping."""

    async def _connect(self) -> None:
        await self._dial("/ws/socket.io/?EIO=4&transport=websocket")
        await self.socket.recv()
        session = {"sessionId": str(uuid.uuid4()), "clientType": "webapp"}
        await self.socket.send(f"40{json.dumps(session)}")
        await self.socket.recv()
        await self.socket.send('42["connection_successful"]')
        while "clear_call_fn" not in str(await self.socket.recv()):
            pass

    async def _say(self, text: str) -> None:
        message = {"id": str(uuid.uuid4()), "type": "user_message", "createdAt": "", "output": text}
        await self.socket.send(f"42{json.dumps(['client_message', {'message': message}])}")

    async def _ends_turn(self, frame: str) -> bool:
        if frame == "2":
            await self.socket.send("3")
        return frame.startswith('42["task_end"')
