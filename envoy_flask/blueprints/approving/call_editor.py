"""Edit, then approve: one form, reached from a chat's card or from the inbox."""

from collections.abc import Callable

from flask import Blueprint, jsonify, render_template, request
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.approving.answers import shown_revision
from envoy_flask.blueprints.approving.approvals import (
    after_deciding,
    as_opened,
    call_url,
    inbox_url,
)
from envoy_flask.blueprints.approving.argument_form import ArgumentForm
from envoy_flask.blueprints.chat.chat_page import chat_url, go_to
from envoy_flask.blueprints.current import person, rt, wants_json
from envoy_flask.calls import approvals, deciding, explaining
from envoy_flask.calls.editing import PreviewChanged, Tried
from envoy_flask.db.tables.call import Call
from envoy_flask.errors import BadInput, Conflict, Missing, NotAllowed, Refusal

bp = Blueprint("call_editor", __name__)

_STALE = (
    "This call has changed since you opened it, so nothing was approved. "
    "It is shown as it is now, and the form keeps your changes."
)


@bp.route("/chats/<chat_id>/calls/<call_id>/edit", methods=["GET", "POST"])
def in_chat(chat_id: str, call_id: str) -> ResponseReturnValue:
    call = approvals.find(rt.calls, person(), call_id)
    if call.chat_id != chat_id or not approvals.is_requester(person(), call):
        raise Missing("There is no such call in this chat.")
    back = f"{chat_url(chat_id)}#call-{call.id}"
    return _edit(call, back, lambda _: back)


@bp.route("/approvals/<call_id>/edit", methods=["GET", "POST"])
def in_inbox(call_id: str) -> ResponseReturnValue:
    back = inbox_url(open=call_id) if "inbox" in request.args else call_url(call_id)
    call = approvals.find(rt.calls, person(), call_id)
    if not approvals.takes_part(rt.calls, person(), call):
        raise Missing("There is no such call for you to edit.")
    return _edit(call, back, after_deciding)


def _edit(call: Call, back: str, onward: Callable[[Call], str]) -> ResponseReturnValue:
    if request.method != "POST":
        call = as_opened(call)
        return _render(call, _form_for(call), back)
    form, receipt = _form_for(call), request.form.get("previewed", "")
    try:
        if shown_revision() != call.arguments_revision:
            raise Conflict(_STALE)
        if "preview" in request.form:
            tried = deciding.preview_edit(
                rt.calls, person(), call.id, form.edited(), call.arguments_revision
            )
            return _render(call, form, back, tried=tried)
        reason, revision = request.form.get("reason", ""), call.arguments_revision
        decided = deciding.decide(
            rt.calls, person(), call.id, True, reason, form.edited(), revision, receipt=receipt
        )
    except PreviewChanged as refusal:
        return _render(call, form, back, refusal, refusal.tried)
    except BadInput as refusal:
        form.mark(refusal.fields.get("arguments", ""))
        return _render(call, form, back, refusal)
    except (Conflict, NotAllowed) as refusal:
        call = approvals.find(rt.calls, person(), call.id)
        return _render(call, _form_for(call), back, refusal)
    return go_to(onward(decided))


def _form_for(call: Call) -> ArgumentForm:
    tool = rt.catalog.inventory(call.owner, call.user_id).tools.get(call.tool)
    return ArgumentForm(tool.input_schema if tool else {}, call.shown_arguments, request.form)


def _render(
    call: Call,
    form: ArgumentForm,
    back: str,
    refusal: Refusal | None = None,
    tried: Tried | None = None,
) -> ResponseReturnValue:
    """The script asks for the form alone, to show it over the chat."""
    html = render_template(
        f"envoy/approvals/{'form' if wants_json() else 'edit'}.html",
        call=call,
        form=form,
        back=back,
        tried=tried,
        without_access=explaining.without_access(rt.calls, [call]),
        inputs=explaining.inputs(rt.calls, [call]),
        may_decide=bool(approvals.roles_to_approve(rt.calls, person(), call)),
        error=refusal.message if refusal else None,
        errors=refusal.fields if isinstance(refusal, BadInput) else {},
        is_stale=isinstance(refusal, Conflict) and not tried,
    )
    return jsonify(html=html) if wants_json() else html, refusal.status if refusal else 200
