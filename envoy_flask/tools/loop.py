"""The one event loop of a process, on which async tools run, so that they can share clients."""

import asyncio
import os
import threading
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """It runs with this thread's context variables, and so in its app context."""
    value, error = asyncio.run_coroutine_threadsafe(_caught(awaitable), _loop()).result()
    if error is not None:
        raise error
    return value


async def _caught(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    # A SystemExit that left its task would end the loop for every other call.
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error


def _loop() -> asyncio.AbstractEventLoop:
    if os.getpid() not in _loops:
        new = asyncio.new_event_loop()
        if _loops.setdefault(os.getpid(), new) is new:
            threading.Thread(target=_run, args=(new,), name="envoy-loop", daemon=True).start()
        else:
            new.close()
    return _loops[os.getpid()]


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit):
            loop.run_forever()
