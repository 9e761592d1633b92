"""The page with the button that pauses an owner's writes and sends."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import pausing, resuming
from envoy_flask.errors import BadInput, Refusal

bp = Blueprint("pause", __name__, url_prefix="/pause")


@bp.get("")
@admins
def index(refusal: Refusal | None = None) -> Page:
    pauses = rt.store.config(person().owner).pauses
    own = next((each for each in pauses if each.owner is not None), None)
    return render_form("envoy/pause.html", {}, refusal, own=own, most=pausing.REASON_CHARS)


@bp.post("")
@admins
def begin() -> ResponseReturnValue:
    try:
        pausing.pause(rt.calls, person(), pausing.PauseRequest.from_form(request.form).reason)
    except BadInput as refusal:
        return index(refusal)
    return redirect(url_for(".index"), 303)


@bp.post("/end")
@admins
def end() -> ResponseReturnValue:
    resuming.resume(rt.calls, person())
    if rt.store.config(person().owner).pause:
        notify("Your pause has ended, but the operator's goes on.", "warning")
    else:
        notify("Writes and sends can start again.")
    return redirect(url_for(".index"), 303)
