"""Turning an exception into an error page, or into `{"error", "type"}` for a program."""

import logging
import secrets
from http import HTTPStatus
from urllib.parse import urlencode

from flask import jsonify, make_response, redirect, render_template, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound, RequestEntityTooLarge

from envoy_flask.blueprints.current import is_api_request, rt, wants_json
from envoy_flask.blueprints.guard import add_headers, last_public_page
from envoy_flask.blueprints.once import may_have_acted
from envoy_flask.blueprints.view import View
from envoy_flask.db.disk import is_disk_full
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import (
    BadInput,
    LimitReached,
    NotSignedIn,
    Refusal,
    SetupError,
    TooLarge,
    Unavailable,
)

log = logging.getLogger(__name__)


def respond(error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.response is not None:
        return error.get_response()
    request.environ["envoy.error"] = error
    refusal, view = _as_refusal(error), View()
    # API clients, and operators during setup, see the full message with settings' names.
    is_whole = is_api_request() or (isinstance(error, SetupError) and view.person is None)
    message = refusal.message if is_whole else view.worded(refusal.message)
    if wants_json():
        body = {"error": message, "type": refusal.type} | refusal.details
        if isinstance(refusal, BadInput) and refusal.fields:
            body["fields"] = refusal.fields
        response = jsonify(body)
    elif isinstance(refusal, NotSignedIn) and rt.host.sign_in_url and request.method == "GET":
        return redirect(_sign_in_url(rt.host.sign_in_url))
    else:
        title = HTTPStatus(refusal.status).phrase.capitalize()
        page = render_template(
            "envoy/error.html",
            envoy=view,
            public_url=last_public_page(may_query=refusal.status < 500),
            came_from=_came_from(),
            status=refusal.status,
            title=title,
            message=message,
        )
        response = make_response(page)
    response.status_code = refusal.status
    if isinstance(error, LimitReached) and error.retry_after:
        response.headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return add_headers(response)


def answer_stray_api_request() -> Response | None:
    """A request that matches no route reaches no blueprint's error handler."""
    # Without a prefix, such a path may as well be meant for the host's own API.
    ours = rt.url_prefix and request.path.startswith(f"{rt.url_prefix}/api/")
    if ours and isinstance(request.routing_exception, NotFound | MethodNotAllowed):
        return respond(request.routing_exception)
    return None


def _came_from() -> str | None:
    """The page of the form that was refused. Its script has kept what was typed."""
    referrer = request.referrer or ""
    return referrer if request.method == "POST" and referrer.startswith(request.host_url) else None


def _sign_in_url(url: str) -> str:
    if url.startswith("/"):
        url = request.script_root + url
    back = urlencode({"next": request.script_root + request.full_path.rstrip("?")})
    return f"{url}{'&' if '?' in url else '?'}{back}"


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, SetupError):
        return Unavailable(str(error))
    if isinstance(error, RequestEntityTooLarge):
        return TooLarge(
            f"The request is too large. The limit is {rt.settings.max_body_bytes:,} bytes "
            f"(ENVOY_MAX_BODY_BYTES), and {rt.settings.max_attachment_bytes:,} for each "
            "attachment (ENVOY_MAX_ATTACHMENT_BYTES)."
        )
    if isinstance(error, OUTAGES):
        log.warning("The database cannot be reached: %s", getattr(error, "orig", error))
        if may_have_acted():
            return Unavailable(
                "The database went silent, so this may have taken effect. "
                "Check before you repeat it."
            )
        if is_disk_full(error):
            return Unavailable("The database's disk is full, so nothing can be saved for now.")
        return Unavailable("The database cannot be reached. Nothing is lost; try again shortly.")
    if isinstance(error, HTTPException):
        refusal = Refusal(_words_for(error))
        refusal.status, refusal.type = error.code or 400, error.name.lower().replace(" ", "_")
        return refusal
    reference = secrets.token_hex(4)
    log.error("Request failed, reference %s", reference, exc_info=error)
    refusal = Refusal(f"Something went wrong. The server's log has the cause under {reference}.")
    refusal.status = 500
    return refusal


def _words_for(error: HTTPException) -> str:
    if error.description == NotFound.description:
        return "There is nothing at this address. Check it, or start again from the first page."
    if error.description == MethodNotAllowed.description:
        return f"This address does not take {request.method} requests."
    return error.description or error.name
