"""The ledger's pages and exports."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.audit import exports, ledger
from envoy_flask.audit.ledger import Entry, Filter, Paging
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.approving.answers import answer
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import reporting
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.live import display

bp = Blueprint("ledger", __name__)

PAGE_SIZE = 50


@bp.get("/ledger")
@admins
def index() -> tuple[str, int]:
    owner = person().owner
    given = {name: request.args[name] for name in Filter.model_fields if request.args.get(name)}
    entries: list[Entry] = []
    newer = older = None
    errors: dict[str, str] = {}
    try:
        entries, newer, older = _page(
            owner, Filter.from_form(given), Paging.from_form(request.args)
        )
    except BadInput as refusal:
        if refusal.fields.keys() - given.keys():
            raise BadInput("That is not a page of the ledger. Open the ledger afresh.") from None
        errors = refusal.fields
    with rt.store.read() as session:
        choices = {
            "user": ledger.choices(session, owner, LedgerEntry.user_id, LedgerEntry.user_name),
            "actor": ledger.choices(session, owner, LedgerEntry.actor_id, LedgerEntry.actor_name),
            "tool": ledger.choices(session, owner, LedgerEntry.tool, LedgerEntry.tool),
            "status": [(status, status) for status in get_args(ledger.Status)],
        }
    for name, options in choices.items():
        if name in given and given[name] not in dict(options):
            options.append((given[name], given[name]))
    page = render_template(
        "envoy/ledger/index.html",
        entries=[(entry, _in_a_line(entry)) for entry in entries],
        given=given,
        errors=errors,
        choices=choices,
        newer=newer,
        older=older,
        display=display,
    )
    return page, 422 if errors else 200


def _page(owner: str, wanted: Filter, paging: Paging) -> tuple[list[Entry], str | None, str | None]:
    """Entries, newest first, and the cursors of the newer and the older page if there are any."""
    with rt.store.read() as session:
        found = ledger.entries(
            session,
            owner,
            wanted,
            limit=PAGE_SIZE + 1,
            after=paging.after,
            before=paging.before,
            newest_first=not paging.after,
        )
    if not found:
        return [], None, None
    more, shown = len(found) > PAGE_SIZE, found[:PAGE_SIZE]
    if paging.after:
        shown.reverse()
    has_newer, has_older = (more, True) if paging.after else (bool(paging.before), more)
    newer, older = ledger.cursor_of(shown[0]), ledger.cursor_of(shown[-1])
    return shown, newer if has_newer else None, older if has_older else None


def _in_a_line(entry: Entry) -> str:
    return ", ".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in entry.arguments.items()
    )


@bp.get("/ledger/calls/<call_id>")
@admins
def call(call_id: str) -> str:
    return _render_call(call_id)


@bp.post("/ledger/calls/<call_id>/resolution")
@admins
def resolve(call_id: str) -> ResponseReturnValue:
    try:
        happened = answer("happened", yes="yes", no="no")
        reporting.resolve(rt.calls, person(), call_id, happened, request.form.get("note", ""))
    except (BadInput, Conflict) as refusal:
        return _render_call(call_id, refusal.message), refusal.status
    notify("Recorded.")
    return redirect(url_for(".call", call_id=call_id), 303)


def _render_call(call_id: str, error: str | None = None) -> str:
    with rt.store.read() as session:
        entries = ledger.entries(session, person().owner, Filter(call=call_id))
        stored = session.get(Call, call_id)
    if not entries:
        raise Missing("The ledger has no such call. Its entries may have passed their retention.")
    return render_template(
        "envoy/ledger/call.html",
        entries=entries,
        unresolved=stored and stored.status == "unknown" and not stored.resolution,
        error=error,
        display=display,
    )


@bp.get("/ledger.csv")
@admins
def csv() -> Response:
    return _export(exports.csv_text, "text/csv", "csv")


@bp.get("/ledger.jsonl")
@admins
def jsonl() -> Response:
    return _export(exports.json_lines, "application/jsonl", "jsonl")


def _export(
    write: Callable[[Iterable[list[Entry]]], Iterator[str]], media_type: str, extension: str
) -> Response:
    batches = ledger.batches(rt.store, person().owner, Filter.from_query(request.args))
    rt.db.session.remove()
    response = Response(write(batches), mimetype=media_type)
    name = f"ledger-{utc_now():%Y-%m-%d}.{extension}"
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response
