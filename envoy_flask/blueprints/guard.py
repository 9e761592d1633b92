"""What every request to Envoy passes: who it is from, whether they may, and how large it is."""

import secrets
from typing import Any

from flask import Flask, Response, current_app, request, session, url_for
from sqlalchemy import and_, select
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.wsgi import LimitedStream

from envoy_flask.blueprints import csrf
from envoy_flask.blueprints.access import Access, access_of
from envoy_flask.blueprints.current import act_as, person, person_or_none, rt
from envoy_flask.blueprints.oauth.discovery import address_of
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.chat import Chat
from envoy_flask.db.tables.token import live_token
from envoy_flask.errors import Missing, NotAllowed, NotSignedIn
from envoy_flask.person import Person

_VISITOR_KEY = "envoy_visitor"
PUBLIC_KEY = "envoy_public"

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def admit() -> None:
    access = access_of(current_app.view_functions[request.endpoint or ""])
    if access.unguarded:
        return
    if rt.host.current_user is None:
        raise NotAllowed("Envoy does not know who is signed in. Mount it with current_user=.")
    rt.check_schema()
    # Limit the body before the host's callbacks read it, and again once the user is known.
    _limit_body(uploads=access.uploads)
    if access.sessionless:
        return
    by_token = identify(access)
    _limit_body(uploads=access.uploads and not person().is_visitor)
    if access.visitors and person_or_none() is None and not by_token:
        _refuse_a_chat_that_is_gone()
    if not access.anyone:
        _check_roles(person(), access)
    if by_token:
        return
    if request.url_rule and request.url_rule.websocket:
        csrf.check_origin()
    elif request.method not in ("GET", "HEAD", "OPTIONS"):
        csrf.check_origin()
        csrf.check_token()


def identify(access: Access) -> bool:
    """Find the request's person. Tells whether it was by a token, which cannot be forged."""
    credentials = request.authorization
    by_token = credentials is not None and credentials.type == "bearer"
    if credentials and by_token:
        found: Person | None = _holder_of(credentials.token or "", access)
    elif access.visitors and (visitor := _visitor_of_chat()):
        found = visitor
    else:
        user = rt.host.current_user() if rt.host.current_user else None
        found = rt.host.admit_quietly(user) if access.anyone else rt.host.admit(user)
    act_as(found)
    if found and not found.is_visitor:
        rt.people.note(found)
    return by_token


def visitor_id() -> str:
    """This session's visitor id, created on first use."""
    if _VISITOR_KEY not in session:
        session[_VISITOR_KEY] = secrets.token_urlsafe(24)
    return str(session[_VISITOR_KEY])


def last_public_page(*, may_query: bool) -> str | None:
    """Where an error page leads a visitor. Empty for nowhere, and None for the staff."""
    someone = person_or_none()
    if someone and not someone.is_visitor:
        return None
    if request.blueprint == "envoy.public":
        return ""
    if not access_of(current_app.view_functions.get(request.endpoint or "")).visitors:
        return "" if someone else None
    chat = _chat_asked_for() if may_query else None
    if chat and chat.visitor_id:
        which = and_(Assistant.owner == chat.owner, Assistant.key == chat.assistant)
    elif PUBLIC_KEY in session:
        which = Assistant.public_id == session[PUBLIC_KEY]
    else:
        return "" if someone else None
    if not may_query:
        return ""
    with rt.store.peek() as db:
        public_id = db.scalar(select(Assistant.public_id).where(which, Assistant.public))
    return url_for("envoy.public.welcome", public_id=public_id) if public_id else ""


def _holder_of(secret: str, access: Access) -> Person:
    with rt.store.glance() as connection:
        token = live_token(connection, secret)
    holder = rt.host.admit(
        rt.host.load_user(token.user_id) if token and rt.host.load_user else None
    )
    if token is None or holder is None or (token.is_agent and token.owner != holder.owner):
        raise NotSignedIn("That token is not valid. It may have expired or been revoked.")
    if token.resource and token.resource != _toolset_address():
        raise NotSignedIn(f"That token is for {token.resource} alone.")
    if token.is_agent and not access.agents:
        raise NotAllowed("An agent's token can make calls and read them, and nothing else.")
    request.environ["envoy.token"] = token
    return holder


def _toolset_address() -> str | None:
    is_mcp = request.blueprint == "envoy.mcp"
    return address_of((request.view_args or {})["toolset"]) if is_mcp else None


def _visitor_of_chat() -> Person | None:
    chat_id = (request.view_args or {}).get("chat_id")
    if not chat_id or _VISITOR_KEY not in session:
        return None
    with rt.store.peek() as db:
        theirs = (Chat.id == chat_id, Chat.visitor_id == visitor_id())
        chat = db.execute(select(Chat.owner, Chat.assistant).where(*theirs)).first()
    if chat is None:
        return None
    visitor = Person.visitor(visitor_id(), chat.owner)
    rt.catalog.check_assistant(visitor, chat.assistant or "")
    return visitor


def _chat_asked_for() -> Chat | None:
    chat_id = (request.view_args or {}).get("chat_id")
    with rt.store.peek() as db:
        return db.get(Chat, chat_id) if chat_id else None


def _refuse_a_chat_that_is_gone() -> None:
    """Give a visitor an error for a chat that they have lost, and not the staff's sign-in."""
    chat = _chat_asked_for()
    if chat and chat.visitor_id:
        raise Missing(
            "This chat opens only in the browser that began it, while that keeps its cookies."
        )
    if chat is None and PUBLIC_KEY in session:
        raise Missing("There is no such chat. It may have been deleted.")


def _check_roles(someone: Person, access: Access) -> None:
    if access.roles and someone.roles.isdisjoint(access.roles):
        raise NotAllowed(f"This needs the {' or '.join(sorted(access.roles))} role.")


def _limit_body(*, uploads: bool) -> None:
    settings = rt.settings
    files = settings.max_attachments * settings.max_attachment_bytes
    multipart = uploads and request.mimetype == "multipart/form-data"
    limit = settings.max_body_bytes + (files if multipart else 0)
    request.max_form_memory_size = settings.max_body_bytes
    try:
        request.max_content_length = limit
    except AttributeError:
        # Flask 3.0 has one limit for the whole app, so the request's stream is bounded instead.
        if (request.content_length or 0) > limit:
            raise RequestEntityTooLarge from None
        if request.content_length is None and request.environ.get("wsgi.input_terminated"):
            request.environ["wsgi.input"] = LimitedStream(
                request.environ["wsgi.input"], limit, is_max=True
            )


def stand_in_for_host_csrf(endpoint: str | None, _: dict[str, Any] | None) -> None:
    """Excuse Envoy's views, which check a token of their own, from Flask-WTF's check.

    This hook runs before Flask-WTF's, whichever extension was set up first.
    """
    host_csrf = current_app.extensions.get("csrf")
    if hasattr(host_csrf, "exempt") and endpoint and request.blueprint:
        current_app.extensions["csrf"].exempt(current_app.blueprints[request.blueprint])


def add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    request.environ["envoy.policy"] = response.headers["Content-Security-Policy"]
    return response


def restore_policy(_: Flask, response: Response, **__: object) -> None:
    """Put Envoy's CSP back on its own responses, after the host's hooks have had their say.

    A looser policy would let a page load what a model wrote, and a stricter one breaks the panel.
    """
    if policy := request.environ.get("envoy.policy"):
        response.headers["Content-Security-Policy"] = policy
