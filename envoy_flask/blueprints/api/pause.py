"""The pause as JSON."""

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import pausing, resuming
from envoy_flask.calls.pausing import PauseRequest

bp = Blueprint("api_pause", __name__, url_prefix="/api/pause")


class PauseJson(BaseModel):
    paused: bool
    by: str | None = None
    reason: str | None = None
    since: str | None = None
    all_owners: bool = Field(False, description="An operator's pause, which no admin can end.")


@bp.get("")
@admins
@typed()
def show() -> PauseJson:
    """Whether writes and sends are paused, by whom and why."""
    return _current()


@bp.put("")
@admins
@typed()
def pause(body: PauseRequest) -> PauseJson:
    """Pause this owner's writes and sends. Once this has answered, none starts."""
    pausing.pause(rt.calls, person(), body.reason)
    return _current()


@bp.delete("")
@admins
@typed()
def resume() -> PauseJson:
    """End this owner's pause. An operator's goes on, and is 403 if it is the only one."""
    resuming.resume(rt.calls, person())
    return _current()


def _current() -> PauseJson:
    if (found := rt.store.config(person().owner).pause) is None:
        return PauseJson(paused=False)
    return PauseJson(
        paused=True,
        by=found.actor_name,
        reason=found.reason,
        since=found.at.isoformat(),
        all_owners=found.owner is None,
    )
