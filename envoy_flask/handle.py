"""Handles through which the host's code drives a chat or a call, with a page's checks."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from copy import deepcopy
from typing import Any, Self

from flask import has_app_context

from envoy_flask.calls import direct
from envoy_flask.calls.running import Ending
from envoy_flask.chats import commands, sending, stopping
from envoy_flask.chats.transcript import messages_of
from envoy_flask.errors import NotAllowed
from envoy_flask.events import CallInfo, MessageInfo, TurnEvent
from envoy_flask.live.call_views import call_info
from envoy_flask.live.following import TurnReader
from envoy_flask.person import Person
from envoy_flask.providers.messages import Blob
from envoy_flask.runtime import Runtime
from envoy_flask.tools.results import File

_QUICK_CALL_SECONDS = 0.1


def acting(rt: Runtime, user: Any) -> Person:
    """The person behind a host's user, or a user's id, as they are now. Readies Envoy to act."""
    rt.check_schema()
    rt.start()
    # In the caller's context where there is one: its database session may hold the user.
    with nullcontext() if has_app_context() else rt.app.app_context():
        by_id = isinstance(user, str | int)
        person = rt.host.load(str(user)) if by_id else rt.host.admit(user)
    if person is None:
        raise NotAllowed("That user does not exist, is not signed in, or may not use Envoy.")
    rt.people.note(person)
    return person


class CallHandle:
    """From `Envoy.call`. Each property reads the call as it is now."""

    def __init__(self, rt: Runtime, call_id: str, ending: Ending | None = None) -> None:
        self.id = call_id
        self._rt = rt
        self._ending = ending

    @property
    def info(self) -> CallInfo:
        return call_info(direct.read(self._rt.calls, self.id))

    @property
    def status(self) -> str:
        return direct.status_of(self._rt.calls, self.id)

    @property
    def result(self) -> Any:
        if self._ending and self._ending.call:
            # An outcome never changes.
            return deepcopy(self._ending.call.output.result)
        return direct.result_of(self._rt.calls, self.id)

    def wait(self, timeout: float | None = None) -> Self:
        """Until it has its outcome or waits for a person. Raises `TimeoutError`."""
        rt, seconds = self._rt, math.inf if timeout is None else timeout
        if ending := self._ending:
            # Only briefly: a call may time out while its job goes on.
            if not ending.wait(min(seconds, _QUICK_CALL_SECONDS)):
                seconds -= _QUICK_CALL_SECONDS
            elif ending.call:
                return self
        with closing(direct.watch(rt.calls, rt.turn_readers, self.id, seconds)) as statuses:
            if any(status not in ("queued", "running") for status in statuses):
                return self
        raise TimeoutError(f"The call is still under way after {timeout:g} seconds.")


class ChatHandle:
    """From `Envoy.start_chat` or `Envoy.chat`. Its user is loaded afresh for each command."""

    def __init__(self, rt: Runtime, user_id: str, chat_id: str) -> None:
        self.id = chat_id
        self._rt = rt
        self._user_id = user_id
        self._reader = TurnReader(rt.turn_readers, chat_id)

    @property
    def state(self) -> str:
        """`idle`, `responding` or `waiting`."""
        return commands.get(self._rt.chats, self._person(), self.id).state

    @property
    def messages(self) -> list[MessageInfo]:
        """Oldest first: what the person wrote, and each step of the replies."""
        commands.get(self._rt.chats, self._person(), self.id)
        with self._rt.store.read() as session:
            return [
                MessageInfo(m.role, m.text, m.status, m.error, tuple(map(call_info, m.calls)))
                for m in session.scalars(messages_of(self.id))
            ]

    @property
    def reply(self) -> str:
        """The text of the model's last step, which is empty until it has written."""
        last = self.messages[-1:]
        return last[0].text if last and last[0].role == "assistant" else ""

    def wait(self, timeout: float | None = None) -> Self:
        """Until the chat is idle or waits for a person. Raises `TimeoutError`."""
        give_up = time.monotonic() + (math.inf if timeout is None else timeout)
        with self._rt.turn_readers.listening(self.id) as changed:
            while self.state == "responding":
                if time.monotonic() > give_up:
                    raise TimeoutError(f"The turn is still under way after {timeout:g} seconds.")
                changed.wait(0.25)
                changed.clear()
        return self

    def send(self, text: str, files: Sequence[File] = ()) -> None:
        """Start a turn. It goes on whether or not anyone follows its events."""
        blobs = [Blob(file.name, file.media_type, file.data) for file in files]
        sending.send(self._rt.chats, self._person(), self.id, text, blobs)
        self._reader = TurnReader(self._rt.turn_readers, self.id)

    def retry(self) -> None:
        sending.retry(self._rt.chats, self._person(), self.id)

    def stop(self) -> None:
        stopping.stop(self._rt.chats, self._person(), self.id)

    def events(self, timeout: float | None = None) -> Iterator[TurnEvent]:
        """The latest turn's events that this handle has not given yet, until idle or waiting."""
        commands.get(self._rt.chats, self._person(), self.id)
        began = time.monotonic()
        with closing(self._reader.follow()) as stream:
            for event in stream:
                if event:
                    yield event
                elif timeout is not None and time.monotonic() - began > timeout:
                    raise TimeoutError(f"The turn is still under way after {timeout:g} seconds.")

    def _person(self) -> Person:
        return acting(self._rt, self._user_id)
