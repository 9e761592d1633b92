"""Rechecking access during a socket, stream or long poll, and ending it when access is lost."""

import io
import logging
import threading
from collections.abc import Callable, Generator, Hashable
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from itertools import chain

from flask import request
from werkzeug.exceptions import HTTPException

from envoy_flask.blueprints.current import act_as, person, person_or_none, runtime
from envoy_flask.calls import direct
from envoy_flask.db.states import OUTCOMES
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import NotSignedIn, Refusal
from envoy_flask.live.sidebars import OpenSidebar
from envoy_flask.live.viewers import Viewer
from envoy_flask.person import Person

log = logging.getLogger(__name__)

_AGAIN = "envoy.recheck"


def watched(
    end: Callable[[], None], nudge: Callable[[], None] | None = None
) -> AbstractContextManager[None]:
    rt, someone, admit_again = runtime(), person(), _readmission()

    def is_admitted() -> bool:
        try:
            return admit_again() == someone
        except OUTAGES:
            return True

    # A host may authenticate by any part of a request, so only the standalone app shares checks.
    credentials: Hashable = object()
    if rt.standalone and not someone.is_visitor:
        headers = map(request.headers.get, ("Cookie", "Authorization"))
        credentials = (repr(someone), request.endpoint, *headers)
    sidebar = OpenSidebar(someone, nudge, request.args.get("sidebar", "")) if nudge else None
    return rt.viewers.watching(Viewer(someone, credentials, is_admitted, end, sidebar))


def wait_for(
    call_id: str, seconds: float, chat_id: str | None = None
) -> Generator[str, None, None]:
    """As `direct.watch`. Ends early if access does. Follow it with `require_access_still`."""
    rt, ended = runtime(), threading.Event()
    with closing(direct.watch(rt.calls, rt.turn_readers, call_id, seconds, chat_id)) as statuses:
        if (first := next(statuses)) in OUTCOMES:
            return
        with watched(ended.set):
            for status in chain([first], statuses):
                yield status
                if ended.is_set():
                    break


def require_access_still() -> None:
    """Before answering with a call. Even with no wait, it may have settled since the last check."""
    before, now = person(), _readmission()()
    if now is None or (now.id, now.owner) != (before.id, before.owner):
        raise NotSignedIn("Your access ended while this request waited.")
    act_as(replace(before, roles=now.roles))


def _readmission() -> Callable[[], Person | None]:
    """The whole request is admitted afresh, as the host may find its user in a hook."""
    app = runtime().app
    environ = {key: value for key, value in request.environ.items() if isinstance(value, str)}
    # A hook may read the body. An MCP request has one, which has been read whole by now.
    body = request.get_data() if request.method == "POST" else b""
    environ.pop("HTTP_TRANSFER_ENCODING", None)
    environ["CONTENT_LENGTH"] = str(len(body))

    def admit_again() -> Person | None:
        again = environ | {"wsgi.input": io.BytesIO(body), _AGAIN: True}
        try:
            # With a new `g`, where the host may have kept its user.
            with app.app_context(), app.request_context(again):
                return person_or_none() if app.preprocess_request() is None else None
        except OUTAGES:
            raise
        except Exception as error:
            if not isinstance(error, Refusal | HTTPException):
                log.exception("An open connection could not be checked, so it is ended")
            return None

    return admit_again


def is_recheck() -> bool:
    return _AGAIN in request.environ
