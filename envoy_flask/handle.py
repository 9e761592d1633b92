"""A chat in the hands of the host's own code. It passes the same gates as a page does."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from flask import has_app_context

from envoy_flask.chats import commands, sending, stopping
from envoy_flask.errors import NotAllowed
from envoy_flask.events import TurnEvent
from envoy_flask.live.following import Follower
from envoy_flask.person import Person
from envoy_flask.providers.messages import Blob
from envoy_flask.runtime import Runtime
from envoy_flask.tools.results import File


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


class ChatHandle:
    """From `Envoy.start_chat` or `Envoy.chat`. Its user is loaded afresh for each command."""

    def __init__(self, rt: Runtime, user_id: str, chat_id: str) -> None:
        self.id = chat_id
        self._rt = rt
        self._user_id = user_id
        self._follower = Follower(rt.followers, chat_id)

    @property
    def state(self) -> str:
        """`idle`, `responding` or `waiting`."""
        return commands.get(self._rt.chats, self._person(), self.id).state

    def send(self, text: str, files: Sequence[File] = ()) -> None:
        """Start a turn. It goes on whether or not anyone follows its events."""
        blobs = [Blob(file.name, file.media_type, file.data) for file in files]
        sending.send(self._rt.chats, self._person(), self.id, text, blobs)
        self._follower = Follower(self._rt.followers, self.id)

    def retry(self) -> None:
        sending.retry(self._rt.chats, self._person(), self.id)

    def stop(self) -> None:
        stopping.stop(self._rt.chats, self._person(), self.id)

    def events(self, timeout: float | None = None) -> Iterator[TurnEvent]:
        """The latest turn's events that this handle has not given yet, until idle or waiting."""
        commands.get(self._rt.chats, self._person(), self.id)
        began = time.monotonic()
        with closing(self._follower.follow()) as stream:
            for event in stream:
                if event:
                    yield event
                elif timeout is not None and time.monotonic() - began > timeout:
                    raise TimeoutError(f"The turn is still under way after {timeout:g} seconds.")

    def _person(self) -> Person:
        return acting(self._rt, self._user_id)
