"""The JSON API for automations and their runs."""

from typing import Any

from flask import Blueprint
from pydantic import BaseModel, Field, model_validator

from envoy_flask.blueprints.access import admins, repeatable
from envoy_flask.blueprints.admin.editing import configuration
from envoy_flask.blueprints.api.bodies import partial, sent, typed
from envoy_flask.blueprints.api.catalog_shapes import Replacement
from envoy_flask.blueprints.api.shapes import from_row
from envoy_flask.blueprints.current import idempotency_key, person, rt
from envoy_flask.catalog.definitions import AutomationDefinition
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save
from envoy_flask.chats import automations
from envoy_flask.chats.runs import MOST_LISTED
from envoy_flask.forms import Form

bp = Blueprint("api_automations", __name__, url_prefix="/api/automations")


@partial
class AutomationBody(Replacement, AutomationDefinition):
    @model_validator(mode="before")
    @classmethod
    def _ignore_its_state(cls, values: dict[str, Any]) -> dict[str, Any]:
        state = ("user_id", "next_at", "paused_reason")
        return {name: value for name, value in values.items() if name not in state}


class AutomationJson(AutomationDefinition):
    key: str
    user_id: str | None = Field(description="The admin as whom it runs.")
    next_at: str | None
    paused_reason: str | None
    revision: int


class AutomationsJson(BaseModel):
    automations: list[AutomationJson]


class RunBody(Form):
    input: Any = Field(default=None, description="Text or JSON. It counts as outsiders' text.")


class StartedJson(BaseModel):
    chat_id: str


class RunJson(BaseModel):
    number: int
    chat_id: str | None = Field(description="Null if it could not start, or its chat is deleted.")
    outcome: str = Field(description="running, waiting, finished, failed, declined or stopped.")
    trigger: str | None
    started_at: str
    state: str
    error: str | None
    calls: dict[str, int] = Field(description="How many of its calls have each status.")


class RunsJson(BaseModel):
    runs: list[RunJson]


@bp.get("")
@admins
@typed()
def index() -> AutomationsJson:
    """List the automations."""
    now = configuration()
    return AutomationsJson(automations=[_as_json(key, now.revision) for key in now.automations])


@bp.get("/<key>")
@admins
@typed()
def show(key: str) -> AutomationJson:
    """Get an automation."""
    return _as_json(key, configuration().revision)


@bp.put("/<key>")
@admins
@typed()
def put(key: str, body: AutomationBody) -> AutomationJson:
    """Create or change an automation. From now on it runs as you."""
    edit = Edit("automation", key, sent(body), amends=True)
    save(rt.catalog, Author.of(person()), [edit], seen=body.revision)
    return _as_json(key, configuration().revision)


@bp.delete("/<key>")
@admins
@typed()
def delete(key: str) -> dict[str, Any]:
    """Delete an automation. Its runs stay, as chats."""
    automations.get(rt.chats, person().owner, key)
    save(rt.catalog, Author.of(person()), [Edit("automation", key, None)])
    return {}


@bp.post("/<key>/runs")
@repeatable
@admins
@typed(202)
def run(key: str, body: RunBody) -> StartedJson:
    """Start a run. Sent again with its Idempotency-Key, it is the same run."""
    owner, by = person().owner, person().id
    chat_id = automations.trigger(rt.chats, owner, key, "api", body.input, idempotency_key(), by)
    return StartedJson(chat_id=chat_id)


@bp.get("/<key>/runs")
@admins
@typed()
def runs(key: str) -> RunsJson:
    """List the latest runs, newest first."""
    found = automations.latest_runs(rt.chats, person(), key, MOST_LISTED)
    return RunsJson(
        runs=[
            RunJson(
                number=each.run.number,
                chat_id=each.chat.id if each.chat else None,
                outcome=each.outcome,
                trigger=each.run.trigger,
                started_at=each.run.started_at.isoformat(),
                state=each.chat.state if each.chat else "idle",
                error=each.error,
                calls=each.calls,
            )
            for each in found
        ]
    )


@bp.post("/<key>/runs/<chat_id>/stop")
@admins
@typed()
def stop(key: str, chat_id: str) -> dict[str, Any]:
    """Stop a run that you started, or one of an automation that runs as you."""
    automations.stop_run(rt.chats, person(), key, chat_id)
    return {}


def _as_json(key: str, revision: int) -> AutomationJson:
    row = automations.get(rt.chats, person().owner, key)
    next_at = row.next_at.isoformat() if row.next_at else None
    return from_row(AutomationJson, row, next_at=next_at, revision=revision)
