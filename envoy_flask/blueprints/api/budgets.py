"""Caps and hourly limits as JSON."""

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.access import admins, operators
from envoy_flask.blueprints.api.bodies import is_body_empty, partial, sent, typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.db.tables.budget import EACH_USER, WHOLE_OWNER
from envoy_flask.db.tables.usage import spender_of
from envoy_flask.errors import Missing
from envoy_flask.usage import limits
from envoy_flask.usage.limits import Caps, CapUsage, HourlyLimit

bp = Blueprint("api_budgets", __name__, url_prefix="/api/budgets")


@partial
class CapsBody(Caps):
    pass


class StandingJson(BaseModel):
    id: str | None = Field(description="Null for someone who has left or been forgotten.")
    name: str
    caps: dict[str, float]
    used: dict[str, float]
    unpriced: list[str] = Field(description="Periods whose spend leaves out unpriced models.")


class BudgetsJson(BaseModel):
    owner: StandingJson
    each_user: Caps
    users: list[StandingJson] = Field(description="Those with own caps or usage this month.")
    tools: dict[str, int] = Field(description="Calls an hour for each person.")


@bp.get("")
@admins
@typed()
def show() -> BudgetsJson:
    """The caps and hourly limits, and how much of each cap is used."""
    owner = person().owner
    ids = {spender_of(member.id): member.id for member in rt.people.of(owner)}
    with rt.store.read() as session:
        people = limits.usage_of_people(session, owner)
        return BudgetsJson(
            owner=_as_json(owner, limits.usage_of_owner(session, owner)),
            each_user=limits.saved_caps(session, owner, EACH_USER),
            users=[_as_json(ids.get(standing.key), standing) for standing in people],
            tools=limits.hourly_limits(session, owner),
        )


def _as_json(id: str | None, standing: CapUsage) -> StandingJson:
    return StandingJson(
        id=id,
        name=standing.name,
        caps={kind.name: cap for kind, cap in standing.caps.items()},
        used={kind.name: amount for kind, amount in standing.used.items()},
        unpriced=list(standing.unpriced),
    )


@bp.put("/users")
@admins
@typed()
def cap_each_user(body: CapsBody) -> Caps:
    """Change the caps that each user has. `{}` clears them."""
    return _set_caps(body, person().owner, EACH_USER)


@bp.put("/users/<path:user_id>")
@admins
@typed()
def cap_user(user_id: str, body: CapsBody) -> Caps:
    """Change one user's own caps. `{}` clears them."""
    # Not through the host's `load_user`, which may fail on an id of the wrong form.
    user = next((one for one in rt.people.of(person().owner) if one.id == user_id), None)
    if user is None:
        raise Missing("There is no such user, or they have yet to use Envoy.")
    return _set_caps(body, user.owner, spender_of(user.id), user.name)


@bp.put("/owners/<path:owner>")
@operators
@typed()
def cap_owner(owner: str, body: CapsBody) -> Caps:
    """Change the caps that all of an owner's users and visitors share. `{}` clears them."""
    return _set_caps(body, limits.owner_named(owner), WHOLE_OWNER)


def _set_caps(body: CapsBody, owner: str, subject: str, user_name: str | None = None) -> Caps:
    changes = dict(Caps()) if is_body_empty() else sent(body)
    with rt.store.write() as session:
        return limits.set_caps(session, person(), owner, subject, changes, user_name)


@bp.put("/tools/<tool>")
@admins
@typed()
def limit_tool(tool: str, body: HourlyLimit) -> HourlyLimit:
    """Set how often each person may call a tool in an hour. `{}` clears the limit."""
    installed = rt.catalog.inventory(person().owner).tools
    with rt.store.write() as session:
        limits.set_hourly_limit(session, person(), tool, body, installed)
    return body
