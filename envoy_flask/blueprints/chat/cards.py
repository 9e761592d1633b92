"""The forms on a call's card, for the person whose chat it is."""

import re
from decimal import Decimal

from flask import Blueprint, Response, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.access import visitors_too
from envoy_flask.blueprints.approving import answers
from envoy_flask.blueprints.chat.chat_page import carry_out, chat_url
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import answering
from envoy_flask.chats import detaching
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.chat import Chat
from envoy_flask.errors import Missing
from envoy_flask.live import display
from envoy_flask.spreadsheets import csv_text

_NEGATIVE = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?")

bp = Blueprint("cards", __name__, url_prefix="/chats/<chat_id>")


@bp.post("/calls/<call_id>/decision")
def decide(chat_id: str, call_id: str) -> ResponseReturnValue:
    _own_call(chat_id, call_id)
    return carry_out(chat_id, lambda: answers.decide(call_id))


@bp.post("/calls/<call_id>/detach")
def detach(chat_id: str, call_id: str) -> ResponseReturnValue:
    _own_call(chat_id, call_id)
    return carry_out(chat_id, lambda: detaching.detach(rt.chats, person(), call_id))


@bp.post("/decisions")
def decide_all(chat_id: str) -> ResponseReturnValue:
    for call_id in request.form.getlist("call"):
        _own_call(chat_id, call_id)
    return carry_out(chat_id, answers.decide_all)


@bp.post("/calls/<call_id>/answer")
def answer_question(chat_id: str, call_id: str) -> ResponseReturnValue:
    def send_answer() -> None:
        skips = "skip" in request.form
        values = None if skips else answers.filled_in(answering.question_of(call))
        answering.answer(rt.calls, person(), call_id, values, answers.shown_revision("number"))

    call = _own_call(chat_id, call_id)
    return carry_out(chat_id, send_answer)


@bp.get("/calls/<call_id>/connect")
def connect(chat_id: str, call_id: str) -> ResponseReturnValue:
    key = (_own_call(chat_id, call_id).dialogue.needs or {}).get("key")
    page = url_for("envoy.connections.show", key=key, call=call_id) if key else chat_url(chat_id)
    return redirect(page)


@bp.post("/calls/<call_id>/resolution")
def resolve(chat_id: str, call_id: str) -> ResponseReturnValue:
    _own_call(chat_id, call_id)
    return carry_out(chat_id, lambda: answers.resolve(call_id))


@bp.get("/calls/<call_id>/output")
@visitors_too
def output(chat_id: str, call_id: str) -> Response:
    """The whole of a result that is too long for its card."""
    return whole_output(_own_call(chat_id, call_id))


@bp.get("/calls/<call_id>/tables/<int:position>.csv")
@visitors_too
def table(chat_id: str, call_id: str, position: int) -> Response:
    return table_as_csv(_own_call(chat_id, call_id), position)


def table_as_csv(call: Call, position: int) -> Response:
    blocks = display.blocks_of(call, whole=True)
    if position >= len(blocks) or blocks[position]["type"] != "table":
        raise Missing("This call's result has no such table.")
    if "json" in request.args:
        return jsonify({part: blocks[position][part] for part in ("columns", "rows")})
    # As text, a negative number would be quoted like a formula.
    rows = [
        [Decimal(cell) if _NEGATIVE.fullmatch(cell or "") else cell for cell in row]
        for row in blocks[position]["rows"]
    ]
    whole = f"{request.base_url}?json"
    text = csv_text(blocks[position]["columns"], [rows], lambda _: whole)
    response = Response(text, mimetype="text/csv")
    left_out = blocks[position]["left_out"]
    part = f"-first-{len(rows)}-of-{len(rows) + left_out}-rows" if left_out else ""
    response.headers.set("Content-Disposition", "attachment", filename=f"{call.tool}{part}.csv")
    return response


def whole_output(call: Call) -> Response:
    late = call.followup.late_result if "late" in request.args else None
    result = (late or call.output).result
    return Response(display.text(result).encode(errors="replace"), mimetype="text/plain")


def _own_call(chat_id: str, call_id: str) -> Call:
    mine = select(Call).join(Chat, Chat.id == Call.chat_id).where(Chat.of(person()))
    with rt.store.read() as db:
        call = db.scalar(mine.where(Chat.id == chat_id, Call.id == call_id))
    if call is None:
        raise Missing("There is no such call in this chat.")
    return call
