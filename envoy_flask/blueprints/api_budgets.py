"""Caps and hourly limits as JSON."""

from typing import Any

from flask import Blueprint

from envoy_flask.accounting import limits
from envoy_flask.accounting.limits import Caps, HourlyLimit, Standing
from envoy_flask.blueprints.access import admins, operators
from envoy_flask.blueprints.bodies import json_body
from envoy_flask.blueprints.current import person, rt
from envoy_flask.errors import Missing
from envoy_flask.models.budget import EACH_USER, WHOLE_OWNER
from envoy_flask.models.usage import spender_of

bp = Blueprint("api_budgets", __name__, url_prefix="/api/budgets")


@bp.get("")
@admins
def show() -> dict[str, Any]:
    """The caps and hourly limits, and how much of each cap is used."""
    owner = person().owner
    ids = {spender_of(member.id): member.id for member in rt.people.of(owner)}
    with rt.store.read() as session:
        return {
            "owner": _as_json(limits.standing_of_owner(session, owner)),
            "each_user": dict(limits.saved_caps(session, owner, EACH_USER)),
            "users": [
                {"id": ids.get(standing.key), **_as_json(standing)}
                for standing in limits.standing_of_people(session, owner)
            ],
            "tools": limits.hourly_limits(session, owner),
        }


def _as_json(standing: Standing) -> dict[str, Any]:
    return {
        "name": standing.name,
        "caps": {kind.name: cap for kind, cap in standing.caps.items()},
        "used": {kind.name: amount for kind, amount in standing.used.items()},
    }


@bp.put("/users")
@admins
def cap_each_user() -> dict[str, Any]:
    """Replace the caps that each user has. `{}` clears them."""
    return _set_caps(json_body(Caps), person().owner, EACH_USER)


@bp.put("/users/<path:user_id>")
@admins
def cap_user(user_id: str) -> dict[str, Any]:
    """Replace one user's own caps. `{}` clears them."""
    # Not through the host's `load_user`, which may fail on an id of the wrong form.
    user = next((one for one in rt.people.of(person().owner) if one.id == user_id), None)
    if user is None:
        raise Missing("There is no such user, or they have yet to use Envoy.")
    return _set_caps(json_body(Caps), user.owner, spender_of(user.id), user.name)


@bp.put("/owners/<path:owner>")
@operators
def cap_owner(owner: str) -> dict[str, Any]:
    """Replace the caps that all of an owner's users and visitors share. `{}` clears them."""
    return _set_caps(json_body(Caps), limits.owner_named(owner), WHOLE_OWNER)


def _set_caps(caps: Caps, owner: str, subject: str, user_name: str | None = None) -> dict[str, Any]:
    with rt.store.write() as session:
        limits.set_caps(session, owner, subject, caps, user_name)
    return dict(caps)


@bp.put("/tools/<tool>")
@admins
def limit_tool(tool: str) -> dict[str, Any]:
    """Set how often each person may call a tool in an hour. `{}` clears the limit."""
    limit = json_body(HourlyLimit)
    installed = rt.catalog.inventory(person().owner).tools
    with rt.store.write() as session:
        limits.set_hourly_limit(session, person().owner, tool, limit, installed)
    return dict(limit)
