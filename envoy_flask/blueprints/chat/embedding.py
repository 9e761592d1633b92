"""`envoy_panel`, the template call that puts the side panel on a host's page.

It runs in the host's request, outside the guard. What the panel shows is in `panel` and `public`.
"""

import hashlib
import logging
import secrets

from flask import has_request_context, url_for
from markupsafe import Markup

from envoy_flask.blueprints.chat import page_context
from envoy_flask.blueprints.current import rt
from envoy_flask.blueprints.guard import visitor_id
from envoy_flask.blueprints.static import static_url
from envoy_flask.chats import visitors
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import Missing, SetupError
from envoy_flask.person import Person

log = logging.getLogger(__name__)


def envoy_panel(
    *,
    assistant: str | None = None,
    toolset: str | None = None,
    prompt: str | None = None,
    model: str | None = None,
    read_only: bool = False,
    public: str | None = None,
    context: object = None,
    untrusted: bool = True,
    label: str = "Assistant",
    nonce: str | None = None,
) -> Markup:
    """The panel's markup, or nothing for someone who could not use it."""
    named = {"assistant": assistant, "toolset": toolset, "prompt": prompt, "model": model}
    choices = {name: value for name, value in named.items() if value}
    if read_only:
        choices["read_only"] = "on"
    if public and choices:
        raise TypeError(f"A public assistant makes its own choices. Leave out {min(choices)}.")
    if not has_request_context():
        return Markup()
    if public:
        reader = _visitor_of(public, is_named=bool(context))
        url = url_for("envoy.public.welcome", public_id=public)
    else:
        reader = rt.host.admit_quietly(rt.host.current_user() if rt.host.current_user else None)
        url = url_for("envoy.panel.welcome", **choices)  # type: ignore[arg-type]
    if reader is None:
        return Markup()

    # The browser remembers a chat and a draft under this key, which the next user does not share.
    holder = None if reader.is_visitor else reader.id
    key = hashlib.sha256(repr((reader.owner, holder, url)).encode()).hexdigest()[:16]
    shared = str(context) if context else ""
    page = rt.app.jinja_env.get_template("envoy/panel/launcher.html").render(
        url=url,
        key=key,
        who="" if reader.is_visitor else reader.tag,
        drawing=secrets.token_hex(6),
        label=label,
        nonce=nonce,
        context=shared,
        signed_context=page_context.sign(reader, shared, untrusted) if shared else "",
        static=static_url,
    )
    return Markup(page)


def _visitor_of(public_id: str, *, is_named: bool) -> Person | None:
    """Giving a visitor an id sets a cookie, so it is done only if there is context to sign."""
    try:
        rt.check_schema()
        owner = visitors.public_assistant(rt.store, public_id).owner
    except Missing:
        return None
    except (SetupError, *OUTAGES) as error:
        log.warning("The public panel is left out of the page: %s", getattr(error, "orig", error))
        return None
    return Person.visitor(visitor_id() if is_named else "", owner)
