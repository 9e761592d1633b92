"""The ledger and the overview as JSON."""

from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, Field, RootModel

from envoy_flask.audit import exports, ledger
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
    wanted = Filter.from_query(request.args, *Paging.model_fields)
    paging = Paging.from_form(request.args)
    with rt.store.read() as session:
        found = ledger.entries(
            session,
            person().owner,
            wanted,
            limit=paging.limit + 1,
            after=paging.after,
            before=paging.before,
        )
    shown = found[: paging.limit]
    return LedgerJson(
        entries=[EntryJson(**exports.as_json(entry)) for entry in shown],
        next=ledger.cursor_of(shown[-1]) if len(found) > len(shown) else None,
    )


@bp.get("/overview")
@admins
@typed(reads=(Period,))
def figures() -> OverviewJson:
    """Spend, calls and waits for approval over the last `days` days."""
    period = Period.from_form(request.args)
    with rt.store.read() as session:
        return OverviewJson(overview(session, person().owner, period.days))
