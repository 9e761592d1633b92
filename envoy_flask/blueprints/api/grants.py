"""The JSON API for standing approvals. They are given with a decision."""

from typing import Literal

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.api.shapes import from_row
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import grants
from envoy_flask.db.tables.grant import Grant

bp = Blueprint("api_grants", __name__, url_prefix="/api/grants")


class GrantJson(BaseModel):
    id: str
    state: Literal["active", "expired", "used_up", "revoked", "role_lost"]
    tool: str
    user_id: str = Field(description="Whose calls it covers.")
    giver_id: str
    scope: Literal["chat", "user"]
    argument: str | None = Field(description="The one that `each` and `total` bound.")
    calls: int | None
    each: str | None
    total: str | None
    calls_left: int | None
    total_left: str | None
    expires_at: str


class RevokedGrantJson(GrantJson):
    others_active: int = Field(description="Grants that may still approve the same calls.")


class GrantsJson(BaseModel):
    grants: list[GrantJson]


@bp.get("")
@typed()
def index() -> GrantsJson:
    """List the active grants given by or for this user; for an admin, all of the owner's."""
    found = grants.visible_to(rt.calls, person())
    return GrantsJson(grants=[_as_json(*each) for each in found if each[1] == "active"])


@bp.delete("/<grant_id>")
@typed()
def revoke(grant_id: str) -> RevokedGrantJson:
    """End a grant. A call that has not started under it asks, unless another covers it."""
    grant = grants.revoke(rt.calls, person(), grant_id)
    others = grants.others_active(rt.calls, grant)
    return RevokedGrantJson(**dict(_as_json(grant, grant.ended or "revoked")), others_active=others)


def _as_json(grant: Grant, state: str) -> GrantJson:
    return from_row(
        GrantJson,
        grant,
        state=state,
        scope="chat" if grant.caller_id else "user",
        total_left=None if grant.total_left is None else f"{grant.total_left:f}",
        expires_at=grant.ends_at.isoformat(),
    )
