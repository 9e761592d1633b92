"""The inbox of calls that wait for a person, and the page of one call.

An approver sees the call, who asked and why: never the chat, nor what the tool returned.
"""

from itertools import groupby
from typing import Any

from flask import Blueprint, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.approving.answers import answer, shown_revision, shown_revisions
from envoy_flask.blueprints.current import person, runtime, wants_json
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import approvals, deciding
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed
from envoy_flask.live import display

bp = Blueprint("approvals", __name__, url_prefix="/approvals")

STEPS_A_PAGE = 25


@bp.get("")
def index() -> ResponseReturnValue:
    return _render_inbox()


@bp.get("/<call_id>")
def show(call_id: str) -> ResponseReturnValue:
    return _render_call(call_id)


@bp.post("/<call_id>/decision")
def decide(call_id: str) -> ResponseReturnValue:
    try:
        approve = answer("decision", yes="approve", no="decline")
        reason = request.form.get("reason", "")
        call = deciding.decide(
            runtime().calls, person(), call_id, approve, reason, None, shown_revision()
        )
    except (BadInput, Conflict, NotAllowed) as refusal:
        return _render_call(call_id, refusal.message, refusal.status)
    onward = after_deciding(call)
    return redirect(url_for(".index") if "inbox" in request.args else onward, 303)


@bp.post("/decisions")
def decide_all() -> ResponseReturnValue:
    """Decides only the calls that the page showed, each at the revision that it showed."""
    try:
        approve = answer("decision", yes="approve", no="decline")
        reason = request.form.get("reason", "")
        calls = deciding.decide_all(runtime().calls, person(), shown_revisions(), approve, reason)
    except (BadInput, Conflict, NotAllowed) as refusal:
        return _render_inbox(f"None of the calls was decided. {refusal.message}", refusal.status)
    notify(f"You {'approved' if approve else 'declined'} {len(calls)} calls.")
    return redirect(url_for(".index"), 303)


def call_url(call_id: str) -> str:
    return url_for("envoy.approvals.show", call_id=call_id)


def after_deciding(call: Call) -> str:
    """Leave word of the decision for the next page, and give that page's address."""
    if call.status == "pending":
        notify(f"{call.tool} has not run: it now waits for {' and '.join(call.awaited)}.", "info")
    else:
        notify(f"You {'approved' if call.decisions[-1].approved else 'declined'} {call.tool}.")
    try:
        approvals.find(runtime().calls, person(), call.id)
    except Missing:
        # An edit can take a call out of the sight of an approver whom the host named.
        return url_for("envoy.approvals.index")
    return call_url(call.id)


def _render_inbox(error: str | None = None, status: int = 200) -> ResponseReturnValue:
    waiting = approvals.waiting_for(runtime().calls, person())
    steps = [list(calls) for _, calls in groupby(waiting, lambda call: call.message_id)]
    pages = max(1, -(-len(steps) // STEPS_A_PAGE))
    page = min(max(1, request.args.get("page", 1, type=int)), pages)
    shown = steps[(page - 1) * STEPS_A_PAGE : page * STEPS_A_PAGE]
    return _render("index", error, status, steps=shown, count=len(waiting), page=page, pages=pages)


def _render_call(call_id: str, error: str | None = None, status: int = 200) -> ResponseReturnValue:
    call = approvals.find(runtime().calls, person(), call_id)
    may_decide = bool(approvals.roles_to_approve(runtime().calls, person(), call))
    return _render("show", error, status, call=call, may_decide=may_decide)


def _render(name: str, error: str | None, status: int, **context: Any) -> ResponseReturnValue:
    """The page's script asks for just the part that changes."""
    context |= {"display": display, "error": error, "is_requester": approvals.is_requester}
    if wants_json():
        html = render_template(f"envoy/approvals/{name}_live.html", **context)
        return jsonify(html=html, error=error), status
    return render_template(f"envoy/approvals/{name}.html", **context), status
