"""The ledger and the overview as JSON."""

from dataclasses import asdict
from typing import Any

from flask import Blueprint, request

from envoy_flask.accounting import exports, ledger
from envoy_flask.accounting.ledger import Filter, Paging
from envoy_flask.accounting.overview import Period, overview
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.current import person, rt
from envoy_flask.errors import BadInput

bp = Blueprint("api_ledger", __name__, url_prefix="/api")


@bp.get("/ledger")
@admins
def entries() -> dict[str, Any]:
    """Ledger entries, oldest first. While `next` is not null, send it as `after` for more."""
    known = [*Filter.model_fields, *Paging.model_fields]
    if unknown := sorted(request.args.keys() - known):
        raise BadInput(f"There is no filter {unknown[0][:50]!r}. Use {', '.join(known)}.")
    wanted, paging = Filter.from_form(request.args), Paging.from_form(request.args)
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
    return {
        "entries": [exports.as_json(entry) for entry in shown],
        "next": ledger.cursor_of(shown[-1]) if len(found) > len(shown) else None,
    }


@bp.get("/overview")
@admins
def figures() -> dict[str, Any]:
    """Spend, calls and waits for approval over the last `days` days."""
    period = Period.from_form(request.args)
    with rt.store.read() as session:
        return asdict(overview(session, person().owner, period.days))
