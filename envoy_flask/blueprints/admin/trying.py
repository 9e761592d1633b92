"""Trying an editor's unsaved draft on the cases.

Every button posts the editor's whole form and gets it back, so the draft is never anywhere else.
A button's value is its verb, the digest of the draft that it is about, and the replay's id.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from flask import Blueprint, render_template, request

from envoy_flask import evals
from envoy_flask.blueprints.access import admins
from envoy_flask.blueprints.admin.editing import EditorForm, configuration, submit
from envoy_flask.blueprints.current import person, rt
from envoy_flask.catalog.edits import Edit, Rejected
from envoy_flask.catalog.saving import Author, save
from envoy_flask.db.tables.idempotency import digest
from envoy_flask.errors import Refusal, SetupError
from envoy_flask.saves import Overtaken, read_opened

bp = Blueprint("trying", __name__, url_prefix="/replays")


@dataclass(frozen=True)
class TriedForm(EditorForm):
    """A form with a plan, a report or a problem below it."""

    digest: str = ""
    is_outdated: bool = False
    """The form was edited after the draft that the button was about."""
    plan: evals.Plan | None = None
    report: evals.Report | None = None
    problem: str | None = None


@bp.get("/<eval_id>")
@admins
def progress(eval_id: str) -> dict[str, str]:
    report = evals.read(rt.chats, person(), eval_id)
    return {"html": render_template("envoy/catalog/replay_report.html", report=report)}


def try_or_submit(edits: Sequence[Edit]) -> EditorForm | None:
    """As `submit`, unless one of the replay's buttons was pressed."""
    if "replay" not in request.form:
        return submit(edits)
    verb, _, rest = request.form["replay"].partition(" ")
    about, _, replay_id = rest.partition(" ")
    posted = digest(edits[0].name, edits[0].values)
    is_outdated = about not in ("", posted)
    form = TriedForm(configuration(), edits, digest=posted, is_outdated=is_outdated)
    try:
        if replay_id:
            if verb == "stop":
                evals.stop(rt.chats, person(), replay_id)
            return replace(form, digest=about, report=evals.read(rt.chats, person(), replay_id))
        asked = (rt.chats, person(), list(form.cases), _draft(edits[0]))
        # An edit can change the cost, so it is quoted again before anything starts.
        if verb != "start" or about != posted:
            return replace(form, plan=evals.plan(*asked))
        return replace(form, report=evals.read(rt.chats, person(), evals.start(*asked)))
    except (Rejected, Overtaken) as refusal:
        return EditorForm(form.configuration, edits, refusal)
    except (Refusal, SetupError) as error:
        return replace(form, problem=person().worded(str(error)))


def _draft(edit: Edit) -> evals.Draft | None:
    """What Save would leave, with others' edits of other fields. None if it changes nothing."""
    opened = read_opened(request.form)
    changes = save(rt.catalog, Author.of(person()), [edit], opened=opened, dry_run=True)
    if not changes:
        return None
    after: dict[str, Any] = changes[0].after or configuration().declared(edit.kind, edit.name) or {}
    if edit.kind == "prompt":
        return evals.Draft(prompts={edit.name: after["body"]})
    if edit.kind == "toolset":
        return evals.Draft(toolsets={edit.name: after})
    return evals.Draft(assistant=after)
