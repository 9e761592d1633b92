"""The inbox of calls that wait for a person, and the page of one call.

An approver sees the call, who asked and why: never the chat, nor what the tool returned.
The requester of a call that has no chat finds its result here.
"""

from typing import Any

from flask import Blueprint, jsonify, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.approving import answers
from envoy_flask.blueprints.current import person, rt, wants_json
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import approvals, explaining, grants, reconsidering
from envoy_flask.calls.inbox import PAGE_SIZE, Inbox, decided_by
from envoy_flask.calls.selection import Selection
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput, Conflict, NotAllowed

bp = Blueprint("approvals", __name__, url_prefix="/approvals")


@bp.get("")
def index(
    error: str | None = None, status: int = 200, opened: str | None = None
) -> ResponseReturnValue:
    place, page = _place(), request.args.get("page", 1, type=int)
    inbox = Inbox(rt.calls, person(), place.get("tool"), place.get("user"), page)
    opened = opened or request.args.get("open")
    unfolded = inbox.calls.get(inbox.rows[0].id if len(inbox.rows) == 1 else opened or "")
    # The script sees to a row that is opened later.
    if unfolded and not wants_json() and as_opened(unfolded).revision != unfolded.revision:
        inbox = Inbox(rt.calls, person(), place.get("tool"), place.get("user"), page)
    decided = request.args.get("decided", "").replace(",", " ").split()
    return _render(
        "index",
        error,
        status,
        inbox=inbox,
        place=place,
        opened=opened,
        decided=decided_by(rt.calls, person(), decided),
        without_access=explaining.without_access(rt.calls, inbox.rows),
        inputs=explaining.inputs(rt.calls, list(inbox.calls.values())),
        has_grants=not wants_json() and grants.any_visible_to(rt.calls, person()),
    )


@bp.get("/<call_id>")
def show(call_id: str, error: str | None = None, status: int = 200) -> ResponseReturnValue:
    call = approvals.find(rt.calls, person(), call_id)
    # A page that is open polls this, which is no reason to ask the tool again.
    if not wants_json() or "opened" in request.args:
        call = as_opened(call)
    may_decide = bool(approvals.roles_to_approve(rt.calls, person(), call))
    gone, inputs = explaining.without_access(rt.calls, [call]), explaining.inputs(rt.calls, [call])
    return _render(
        "show", error, status, call=call, may_decide=may_decide, without_access=gone, inputs=inputs
    )


@bp.post("/<call_id>/decision")
def decide(call_id: str) -> ResponseReturnValue:
    try:
        call = answers.decide(call_id)
    except (BadInput, Conflict, NotAllowed) as refusal:
        if "inbox" in request.args and not isinstance(refusal, BadInput):
            return index(refusal.message, refusal.status, opened=call_id)
        return show(call_id, refusal.message, refusal.status)
    return redirect(after_deciding(call), 303)


@bp.post("/<call_id>/resolution")
def resolve(call_id: str) -> ResponseReturnValue:
    try:
        answers.resolve(call_id)
    except (BadInput, Conflict) as refusal:
        return show(call_id, refusal.message, refusal.status)
    return redirect(call_url(call_id), 303)


@bp.route("/selection", methods=["GET", "POST"])
def selection() -> ResponseReturnValue:
    """What the ticked calls add up to or, for a GET, all that match. It decides nothing."""
    place, ticked = _place(), answers.ticked() if request.method == "POST" else None
    if ticked == {}:
        return index("Tick a call first.", 422)
    # A group narrows the selection, but is no filter for the inbox that follows.
    tool = request.args.get("group") or place.get("tool")
    chosen = Selection(rt.calls, person(), tool, place.get("user"), ticked)
    return render_template(
        "envoy/approvals/selection.html", selection=chosen, place=place, most_listed=PAGE_SIZE
    )


@bp.post("/decisions")
def decide_all() -> ResponseReturnValue:
    try:
        if "shown" in request.form:
            done, left = answers.decide_summarized()
        else:
            done, left = [call.id for call in answers.decide_all()], 0
    except (BadInput, Conflict, NotAllowed) as refusal:
        return index(f"None of the calls was decided. {refusal.message}", refusal.status)
    if left:
        why = f"The other {left:,} were not decided, because one of them changed meanwhile."
        notify(f"You decided {len(done):,} calls. {why}", "warning")
    elif len(done) > PAGE_SIZE:
        notify(f"You decided {len(done):,} calls. The first {PAGE_SIZE} are listed.")
    return redirect(inbox_url(decided=",".join(done[:PAGE_SIZE])), 303)


@bp.get("/grants", endpoint="grants")
def list_grants() -> str:
    found = grants.visible_to(rt.calls, person())
    return render_template("envoy/approvals/grants.html", grants=found)


@bp.post("/grants/<grant_id>/revoke")
def revoke_grant(grant_id: str) -> ResponseReturnValue:
    grant = grants.revoke(rt.calls, person(), grant_id)
    calls = f"{grant.tool} by {grant.user_name}"
    if others := grants.others_active(rt.calls, grant):
        still = "approval still lets" if others == 1 else "approvals still let"
        notify(f"Revoked. {others} other standing {still} calls of {calls} run unasked.", "warning")
    else:
        notify(f"Revoked. Calls of {calls} ask again.")
    return redirect(url_for(".grants"), 303)


def as_opened(call: Call) -> Call:
    """With its preview and facts as they are now, for someone who may approve it."""
    is_theirs = call.shows_live_data and approvals.roles_to_approve(rt.calls, person(), call)
    return reconsidering.refreshed(rt.calls, call) if is_theirs else call


def call_url(call_id: str) -> str:
    return url_for("envoy.approvals.show", call_id=call_id)


def inbox_url(**more: Any) -> str:
    """The inbox with the filters and the page that this request came from."""
    return url_for("envoy.approvals.index", **_place(), **more)


def after_deciding(call: Call) -> str:
    """The address of a page that names the call and follows it to its outcome."""
    # An edit can take a call out of the sight of an approver whom the host named.
    if not approvals.may_see(rt.calls, person(), call):
        awaited = " and ".join(call.awaited) or call.user_name
        notify(f"{call.tool} has not run: it now waits for {awaited}.", "info")
    elif "inbox" not in request.args:
        return call_url(call.id)
    return inbox_url(decided=call.id, open=request.args.get("open"))


def _place() -> dict[str, Any]:
    return {name: request.args[name] for name in ("tool", "user", "page") if request.args.get(name)}


def _render(name: str, error: str | None, status: int, **context: Any) -> ResponseReturnValue:
    """The page's script asks for just the part that changes."""
    context |= {"error": error, "is_requester": approvals.is_requester}
    if wants_json():
        html = render_template(f"envoy/approvals/{name}_live.html", **context)
        return jsonify(html=html, error=error), status
    return render_template(f"envoy/approvals/{name}.html", **context), status
