"""The Undo button, wherever it stands, and the way back from an undo to its call."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.approving.approvals import call_url
from envoy_flask.blueprints.chat.chat_page import go_to
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import approvals, undoing
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.undo import Undo
from envoy_flask.errors import Conflict, Missing

bp = Blueprint("undoing", __name__, url_prefix="/approvals/<call_id>")


@bp.post("/undo")
def undo(call_id: str) -> ResponseReturnValue:
    """A second click leads to the call that the first one made."""
    last_seen = request.form.get("last_seen", "")
    try:
        made = undoing.undo(rt.calls, person(), call_id, last_seen).id
    except Conflict:
        with rt.store.read() as session:
            plan = session.get(Undo, call_id)
        if plan is None or (made := plan.state.attempt) == last_seen:
            raise
    return go_to(call_url(made))


@bp.get("/undone")
def undone(call_id: str) -> ResponseReturnValue:
    """The best page that this person has of the call that this one undoes."""
    key = approvals.find(rt.calls, person(), call_id).undoes
    with rt.store.read() as session:
        first = session.get(Call, key or "")
    if first and first.chat_id and approvals.is_requester(person(), first):
        return redirect(url_for("envoy.chats.show", chat_id=first.chat_id, _anchor=f"call-{key}"))
    if first and approvals.may_see(rt.calls, person(), first):
        return redirect(call_url(first.id))
    if key and person().is_admin:
        return redirect(url_for("envoy.ledger.call", call_id=key))
    raise Missing("The call that this undoes was deleted, or is somebody else's. Ask an admin.")
