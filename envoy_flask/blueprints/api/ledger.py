"""The ledger and the overview as JSON."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, Field, RootModel

from envoy_flask.audit import call_records, exports, ledger
from envoy_flask.audit.call_records import CallFilter
from envoy_flask.audit.ledger import Filter, Paging
from envoy_flask.audit.overview import Overview, Period, overview
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt

bp = Blueprint("api_ledger", __name__, url_prefix="/api")


class EntryJson(BaseModel):
    at: str
    chat: str
    call: str
    user: str = Field(description="The name of who asked.")
    user_id: str | None = Field(description="Null for a visitor.")
    tool: str
    event: str
    status: str = Field(description="The call's, after this event.")
    actor: str | None = Field(description="The name of who did it; null for the model or Envoy.")
    actor_id: str | None
    role: str | None
    rule: str | None
    arguments: dict[str, Any] = Field(description="After this event, with secrets masked.")
    reason: str | None
    waited_seconds: float | None
    preview: list[dict[str, Any]] | None = Field(description="As it was shown.")
    grant: str | None
    via: str | None = Field(description="The agent or automation that asked for the user.")
    mark: str | None = Field(description="The outsiders' text that the caller had read.")
    sources: dict[str, str] | None


class CallRecordJson(BaseModel):
    asked_at: str
    at: str = Field(description="Of its latest entry.")
    chat: str
    call: str
    user: str
    user_id: str | None
    tool: str
    arguments: dict[str, Any] = Field(description="The final ones, with secrets masked.")
    edited: bool
    preview: list[dict[str, Any]] | None
    approved_by: list[str]
    approver_ids: list[str]
    grant: str | None
    via: str | None = Field(description="The agent or automation that asked for the user.")
    mark: str | None = Field(description="The outsiders' text that the caller had read.")
    sources: dict[str, str] | None
    status: str
    ended_by: str | None = Field(description="The name of who declined or stopped it.")
    reason: str | None
    resolution: str | None = Field(description="What became of an unknown call.")


class CallRecordsJson(BaseModel):
    calls: list[CallRecordJson]
    next: str | None


class LedgerJson(BaseModel):
    entries: list[EntryJson]
    next: str | None


class OverviewJson(RootModel[Overview]):
    pass


@bp.get("/ledger")
@admins
@typed(reads=(Filter, Paging))
def entries() -> LedgerJson:
    """Ledger entries, oldest first. While `next` is not null, send it as `after` for more."""
    shown, following = _page(Filter, ledger.entries)
    return LedgerJson(entries=list(map(exports.as_json, shown)), next=following)


@bp.get("/ledger/calls")
@admins
@typed(reads=(CallFilter, Paging))
def calls() -> CallRecordsJson:
    """One record for each call. `status=unresolved` gives the unknown ones that are still open."""
    shown, following = _page(CallFilter, call_records.records)
    return CallRecordsJson(calls=list(map(exports.record_as_json, shown)), next=following)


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
