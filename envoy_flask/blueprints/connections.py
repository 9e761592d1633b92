"""A person's own accounts: the Connections page, and signing in with a service."""

from contextlib import suppress

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify, public_url
from envoy_flask.calls import approvals, credentials
from envoy_flask.errors import BadInput, Missing
from envoy_flask.tools.errors import ToolError

bp = Blueprint("connections", __name__, url_prefix=credentials.PAGE)


@bp.get("")
def index() -> str:
    return _page()


@bp.get("/<key>")
def show(key: str) -> str:
    credentials.find(rt.calls, person(), key)
    return _page(key)


@bp.post("/<key>")
def connect(key: str) -> ResponseReturnValue:
    credential = credentials.find(rt.calls, person(), key).credential
    try:
        if credential.signs_in:
            callback = public_url(f"{credentials.PAGE}/{key}/callback")
            url = credentials.begin_sign_in(rt.calls, person(), key, callback, _way_back())
            # Not a redirect, which the policy on forms would stop.
            return render_template("envoy/connecting.html", url=url, credential=credential)
        credentials.paste(rt.calls, person(), key, request.form.get("value", ""))
    except (BadInput, ToolError) as error:
        return _page(key, str(error)), 422
    notify(f"{credential.name} is connected.")
    return redirect(_way_back(), 303)


@bp.get("/<key>/callback")
@bp.get("/<key>/callback/<issuer>")
def callback(key: str, issuer: str = "") -> ResponseReturnValue:
    name = credentials.find(rt.calls, person(), key).credential.name
    path = f"{credentials.PAGE}/{key}/callback/{issuer}".removesuffix("/")
    url = public_url(f"{path}?{request.query_string.decode('latin-1')}")
    back = credentials.way_back(rt.calls, person(), key) or url_for(".index")
    try:
        if refused := request.args.get("error"):
            raise BadInput(f"The sign-in ended with: {refused[:60]}.")
        state = request.args.get("state", "")
        credentials.finish_sign_in(rt.calls, person(), key, state, url)
    except (BadInput, ToolError) as error:
        notify(f"{name} was not connected. {error}", "error")
    else:
        notify(f"{name} is connected.")
    return redirect(back, 303)


@bp.post("/<key>/remove")
def remove(key: str) -> ResponseReturnValue:
    credentials.remove(rt.calls, person(), key)
    notify("The connection is removed. The token itself stays valid until you revoke it there.")
    return redirect(url_for(".index"), 303)


def _way_back() -> str:
    return _waiting_chat() or url_for(".index")


def _waiting_chat() -> str | None:
    with suppress(Missing):
        call = approvals.find(rt.calls, person(), request.args.get("call", ""))
        if call.chat_id and approvals.is_requester(person(), call):
            return url_for("envoy.chats.show", chat_id=call.chat_id, _anchor=f"call-{call.id}")
    return None


def _page(only: str | None = None, error: str | None = None) -> str:
    declared = credentials.declared_in(rt.catalog.inventory(person().owner))
    connected = credentials.connected(rt.calls, person())
    return render_template(
        "envoy/connections.html",
        keys=[only] if only else sorted(declared.keys() | connected.keys()),
        declared=declared,
        connected=connected,
        error=error,
        chat_url=_waiting_chat(),
    )
