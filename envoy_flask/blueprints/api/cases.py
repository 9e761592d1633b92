"""The JSON API for cases."""

from typing import Any

from flask import Blueprint
from pydantic import BaseModel

from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import configuration
from envoy_flask.blueprints.api.bodies import partial, sent, typed
from envoy_flask.blueprints.api.catalog_shapes import Replacement, Warned
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import CaseDefinition
from envoy_flask.catalog.doubts import doubts_about_tools
from envoy_flask.catalog.edits import Edit
from envoy_flask.catalog.saving import Author, save

bp = Blueprint("api_cases", __name__, url_prefix="/api/cases")


@partial
class CaseBody(Replacement, CaseDefinition):
    pass


class CaseJson(CaseDefinition, Warned):
    key: str
    revision: int


class CasesJson(BaseModel):
    cases: list[CaseJson]


@bp.get("")
@admins
@typed(exact=True)
def index() -> CasesJson:
    """List the cases."""
    now = configuration()
    return CasesJson(cases=[_case(now, key) for key in now.cases])


@bp.get("/<key>")
@admins
@typed(exact=True)
def show(key: str) -> CaseJson:
    """Get a case."""
    return _case(configuration(), key)


@bp.put("/<key>")
@admins
@typed(exact=True)
def put(key: str, body: CaseBody) -> CaseJson:
    """Create or change a case. `expect` is replaced whole."""
    edit = Edit("case", key, sent(body), amends=True)
    changes = save(rt.catalog, Author.of(person()), [edit], seen=body.revision)
    now = configuration()
    return _case(now, key).warning_of(doubts_about_tools(now, changes))


@bp.delete("/<key>")
@admins
@typed()
def delete(key: str) -> dict[str, Any]:
    """Delete a case."""
    configuration().require("case", key)
    save(rt.catalog, Author.of(person()), [Edit("case", key, None)])
    return {}


def _case(now: Configuration, key: str) -> CaseJson:
    return CaseJson(key=key, revision=now.revision, **now.require("case", key))
