"""The ledger's pages and exports."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.audit import call_records, exports, ledger, notes
from envoy_flask.audit.call_records import CallFilter
from envoy_flask.audit.ledger import Filter, Paging
from envoy_flask.audit.seal_check import last_check
from envoy_flask.blueprints.access import admins, auditors
from envoy_flask.blueprints.approving import answers
from envoy_flask.blueprints.current import person, rt, wants_json
from envoy_flask.blueprints.view import notify
from envoy_flask.calls import deciding
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.ledger import LedgerEntry
from envoy_flask.db.tables.undo import Undo
from envoy_flask.errors import BadInput, Conflict, Missing
from envoy_flask.spreadsheets import csv_text

bp = Blueprint("ledger", __name__)

PAGE_SIZE = 50
Reader = Callable[..., list[Any]]


@bp.get("/ledger")
@admins
@auditors
def index() -> tuple[str, int]:
    return _render_list("calls", CallFilter, call_records.records, "unresolved")


@bp.get("/ledger/entries")
@admins
@auditors
def entries() -> tuple[str, int]:
    return _render_list("index", Filter, ledger.entries)


def _render_list(
    template: str, kind: type[Filter], read: Reader, *statuses: str
) -> tuple[str, int]:
    owner = person().owner
    given = {name: request.args[name] for name in kind.model_fields if request.args.get(name)}
    rows: list[Any] = []
    newer = older = None
    errors: dict[str, str] = {}
    try:
        rows, newer, older = _page(read, kind.from_form(given), Paging.from_form(request.args))
    except BadInput as refusal:
        if refusal.fields.keys() - given.keys():
            raise BadInput("That is not a page of the ledger. Open the ledger afresh.") from None
        errors = refusal.fields
    with rt.store.read() as session:
        seal = last_check(session)
        choices = {
            "user": ledger.choices(session, owner, LedgerEntry.user_id, LedgerEntry.user_name),
            "actor": ledger.choices(session, owner, LedgerEntry.actor_id, LedgerEntry.actor_name),
            "tool": ledger.choices(session, owner, LedgerEntry.tool, LedgerEntry.tool),
            "rule": [(key, key) for key in call_records.rules_met(session, owner)],
            "status": [(status, status) for status in (*get_args(ledger.Status), *statuses)],
        }
    for name, options in choices.items():
        if name in given and given[name] not in dict(options):
            options.append((given[name], given[name]))
    page = render_template(
        f"envoy/ledger/{template}.html",
        by_call=kind is CallFilter,
        rows=rows,
        given=given,
        errors=errors,
        choices=choices,
        seal=seal,
        newer=newer,
        older=older,
    )
    return page, 422 if errors else 200


def _page(read: Reader, wanted: Filter, paging: Paging) -> tuple[list[Any], str | None, str | None]:
    """Rows, newest first, and the cursors of the newer and the older page if there are any."""
    with rt.store.read() as session:
        found = read(
            session,
            person().owner,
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


@bp.get("/ledger/calls/<call_id>")
@admins
@auditors
def call(call_id: str, error: str | None = None) -> str:
    with rt.store.read() as session:
        entries = ledger.entries(session, person().owner, Filter(call=call_id))
        stored = session.get(Call, call_id)
        undo = session.scalar(select(Undo.state).filter_by(call_id=call_id))
        attempts = call_records.attempts_to_undo(session, call_id)
    if not entries:
        raise Missing(notes.NOT_IN_LEDGER)
    return render_template(
        "envoy/ledger/call.html",
        entries=entries,
        unresolved=stored and stored.status == "unknown" and not stored.followup.resolution,
        stored=stored,
        undo=undo,
        attempts=attempts,
        takes_notes=entries[-1].status not in notes.OPEN_STATUSES,
        error=error,
    )


@bp.post("/ledger/calls/<call_id>/resolution")
@admins
def resolve(call_id: str) -> ResponseReturnValue:
    return _carry_out(call_id, lambda: answers.resolve(call_id), "Recorded.")


@bp.post("/ledger/calls/<call_id>/notes")
@admins
def note(call_id: str) -> ResponseReturnValue:
    text = request.form.get("text", "")
    return _carry_out(call_id, lambda: notes.add(rt.store, person(), call_id, text), "Noted.")


@bp.post("/ledger/calls/<call_id>/decline")
@admins
def decline(call_id: str) -> ResponseReturnValue:
    def decide() -> None:
        reason, revision = request.form.get("reason", ""), answers.shown_revision()
        try:
            deciding.decide(rt.calls, person(), call_id, False, reason, None, revision)
        except Missing:
            raise Conflict("This call no longer waits, so it was not declined.") from None

    return _carry_out(call_id, decide, "Declined. The call will not run.")


def _carry_out(call_id: str, command: Callable[[], object], done: str) -> ResponseReturnValue:
    try:
        command()
    except (BadInput, Conflict) as refusal:
        return call(call_id, refusal.message), refusal.status
    notify(done)
    return redirect(url_for(".call", call_id=call_id), 303)


@bp.get("/ledger.csv", endpoint="csv", defaults={"extension": "csv"})
@bp.get("/ledger.jsonl", endpoint="jsonl", defaults={"extension": "jsonl"})
@admins
@auditors
def export_entries(extension: str) -> ResponseReturnValue:
    try:
        wanted = Filter.from_query(request.args)
    except BadInput as refusal:
        return _back_to_filters(refusal, entries)
    found = ledger.batches(rt.store, person().owner, wanted, ledger.entries)
    rows = (list(map(exports.as_json, batch)) for batch in found)
    return _export(exports.ENTRY_FIELDS, rows, extension)


@bp.get("/ledger/calls.csv", endpoint="calls_csv", defaults={"extension": "csv"})
@bp.get("/ledger/calls.jsonl", endpoint="calls_jsonl", defaults={"extension": "jsonl"})
@admins
@auditors
def export_calls(extension: str) -> ResponseReturnValue:
    try:
        wanted = CallFilter.from_query(request.args)
    except BadInput as refusal:
        return _back_to_filters(refusal, index)
    found = ledger.batches(rt.store, person().owner, wanted, call_records.records)
    rows = (list(map(exports.record_as_json, batch)) for batch in found)
    return _export(exports.CALL_FIELDS, rows, extension)


def _back_to_filters(refusal: BadInput, page: Callable[[], tuple[str, int]]) -> tuple[str, int]:
    """A person gets the form that they sent, with the mistake marked."""
    if wants_json() or not refusal.fields:
        raise refusal
    return page()[0], refusal.status


def _export(fields: Sequence[str], batches: exports.Rows, extension: str) -> Response:
    rt.db.session.remove()
    if extension == "csv":
        whole, call_at = f"{request.base_url.removesuffix('csv')}jsonl", fields.index("call")
        cells = ([list(row.values()) for row in batch] for batch in batches)
        text = csv_text(fields, cells, lambda row: f"{whole}?call={row[call_at]}")
        response = Response(text, mimetype="text/csv")
    else:
        response = Response(exports.json_lines(batches), mimetype="application/jsonl")
    name = f"ledger-{utc_now():%Y-%m-%d}.{extension}"
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response
