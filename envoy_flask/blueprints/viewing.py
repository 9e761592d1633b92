"""Keeping an eye on a request that stays open, so that it ends when its person's access does."""

import io
import logging
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager

from flask import request
from werkzeug.exceptions import HTTPException

from envoy_flask.blueprints.current import person, person_or_none, runtime
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import Refusal
from envoy_flask.live.sidebars import OpenSidebar
from envoy_flask.live.viewers import Viewer

log = logging.getLogger(__name__)

_AGAIN = "envoy.recheck"


def watched(
    end: Callable[[], None], nudge: Callable[[], None] | None = None
) -> AbstractContextManager[None]:
    rt, someone = runtime(), person()
    environ = {key: value for key, value in request.environ.items() if isinstance(value, str)}

    def is_admitted() -> bool:
        """The whole request is admitted afresh, as the host may find its user in a hook."""
        again = environ | {"wsgi.input": io.BytesIO(), _AGAIN: True}
        try:
            with rt.app.request_context(again):
                is_let_in = rt.app.preprocess_request() is None
                return is_let_in and person_or_none() == someone
        except OUTAGES:
            return True
        except Exception as error:
            if not isinstance(error, Refusal | HTTPException):
                log.exception("An open connection could not be checked, so it is ended")
            return False

    # A host may admit by anything in a request, so only the standalone app shares an answer.
    credentials: Hashable = object()
    if rt.standalone and not someone.is_visitor:
        headers = map(request.headers.get, ("Cookie", "Authorization"))
        credentials = (repr(someone), request.endpoint, *headers)
    sidebar = OpenSidebar(someone, nudge, request.args.get("sidebar", "")) if nudge else None
    return rt.viewers.watching(Viewer(someone, credentials, is_admitted, end, sidebar))


def is_recheck() -> bool:
    return _AGAIN in request.environ
