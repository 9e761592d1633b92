"""The ledger and the overview as JSON."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, RootModel

from envoy_flask.audit import call_records, exports, ledger, notes
from envoy_flask.audit.call_records import CallFilter
from envoy_flask.audit.exports import CallRecordJson, EntryJson
from envoy_flask.audit.ledger import Filter, Paging
from envoy_flask.audit.overview import Overview, Period, overview
from envoy_flask.blueprints.access import admins, auditors
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.forms import Form

bp = Blueprint("api_ledger", __name__, url_prefix="/api")


class CallRecordsJson(BaseModel):
    calls: list[CallRecordJson]
    next: str | None


class LedgerJson(BaseModel):
    entries: list[EntryJson]
    next: str | None


class NoteBody(Form):
    note: str


class OverviewJson(RootModel[Overview]):
    pass


@bp.get("/ledger")
@admins
@auditors
@typed(reads=(Filter, Paging))
def entries() -> LedgerJson:
    """Ledger entries, oldest first. While `next` is not null, send it as `after` for more."""
    shown, following = _page(Filter, ledger.entries)
    return LedgerJson(entries=list(map(exports.as_json, shown)), next=following)


@bp.get("/ledger/calls")
@admins
@auditors
@typed(reads=(CallFilter, Paging))
def calls() -> CallRecordsJson:
    """One record for each call. `status=unresolved` gives the unknown ones that are still open."""
    shown, following = _page(CallFilter, call_records.records)
    return CallRecordsJson(calls=list(map(exports.record_as_json, shown)), next=following)


@bp.post("/ledger/calls/<call_id>/notes")
@admins
@typed(201)
def note(call_id: str, body: NoteBody) -> CallRecordJson:
    """Add a note to a settled call, and get its record."""
    notes.add(rt.store, person(), call_id, body.note)
    with rt.store.read() as session:
        entries = ledger.entries(session, person().owner, Filter(call=call_id))
    return CallRecordJson(**exports.record_as_json(call_records.CallRecord(entries)))


def _page(kind: type[Filter], read: Callable[..., list[Any]]) -> tuple[list[Any], str | None]:
    wanted = kind.from_query(request.args, *Paging.model_fields)
    paging = Paging.from_form(request.args)
    with rt.store.read() as session:
        found = read(session, person().owner, wanted, **dict(paging, limit=paging.limit + 1))
    shown = found[: paging.limit]
    return shown, ledger.cursor_of(shown[-1]) if len(found) > len(shown) else None


@bp.get("/overview")
@admins
@typed(reads=(Period,))
def figures() -> OverviewJson:
    """Spend, calls and waits for approval over the last `days` days."""
    period = Period.from_form(request.args)
    with rt.store.read() as session:
        return OverviewJson(overview(session, person().owner, period.days))
