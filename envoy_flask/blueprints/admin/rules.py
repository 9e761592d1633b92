"""The pages for rules: the list, the editor with its trial, and all that binds one tool."""

from dataclasses import dataclass, replace

from flask import Blueprint, redirect, render_template, request, url_for
from sqlalchemy import select
from werkzeug import Response

from envoy_flask.blueprints.access import admins, auditors, repeatable
from envoy_flask.blueprints.admin import rule_editor
from envoy_flask.blueprints.admin.editing import configuration, save_from_button, submit
from envoy_flask.blueprints.admin.rule_editor import Draft
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.describing import Described
from envoy_flask.catalog.edits import Edit, Rejected
from envoy_flask.catalog.rule_checks import faults_of
from envoy_flask.catalog.rule_fields import offered_fields
from envoy_flask.catalog.rule_records import DAYS, Record, records_of
from envoy_flask.catalog.rule_words import Phrase, sentence
from envoy_flask.catalog.saving import Author, save
from envoy_flask.catalog.trial import try_rule
from envoy_flask.db.store import database_now
from envoy_flask.db.tables.budget import ToolLimit
from envoy_flask.db.tables.grant import IN_FORCE, Grant
from envoy_flask.errors import Missing
from envoy_flask.tools.rules import Rule

bp = Blueprint("rules", __name__, url_prefix="/rules")


@dataclass(frozen=True)
class Listed:
    rule: Rule
    words: Phrase
    record: Record
    faults: list[str]
    absent_tools: list[str]


@bp.get("")
@admins
@auditors
def index() -> str:
    now = configuration()
    return render_template("envoy/rules/index.html", now=now, rules=_listed(now), days=DAYS)


@bp.route("/_new", methods=["GET", "POST"])
@admins
def new() -> Page | Response:
    now = configuration()
    if request.method == "POST":
        return _submit(rule_editor.posted(now, None))
    tools = [name for name in request.args.getlist("tool") if name in now.inventory.tools]
    values = RuleDefinition(tools=tools).model_dump()
    if original := request.args.get("copy"):
        values = now.require("rule", original) | {"tools": list(now.gate_rules[original].tools)}
    return rule_editor.render(rule_editor.opened(now, "", values, new=True))


@bp.route("/<key>", methods=["GET", "POST"])
@admins
def edit(key: str) -> Page | Response:
    now = configuration()
    if request.method == "POST":
        return _submit(rule_editor.posted(now, key))
    return rule_editor.render(rule_editor.opened(now, key, now.require("rule", key), new=False))


@bp.post("/_draft")
@repeatable
@admins
def draft() -> Page:
    """The parts of the editor that follow what is entered."""
    posted = rule_editor.posted(configuration(), request.args.get("key"))
    return rule_editor.render(posted, template="envoy/rules/draft.html")


@bp.post("/<key>/enforce")
@admins
def enforce(key: str) -> Response:
    configuration().require("rule", key)
    save_from_button(Edit("rule", key, {"watch": False}, amends=True), f"{key} is enforced.")
    return redirect(url_for(".index"))


@bp.post("/<key>/delete")
@admins
def delete(key: str) -> Response:
    resets = key in configuration().default_rules
    done = "is back to its plugin's version" if resets else "is deleted"
    save_from_button(Edit("rule", key, None), f"{key} {done}. History keeps what it said.")
    return redirect(url_for(".index"))


@bp.get("/_tools/<name>")
@admins
@auditors
def tool(name: str) -> str:
    now = configuration()
    if (found := now.inventory.tools.get(name)) is None:
        raise Missing(f"There is no tool {name[:100]!r}.")
    grants = select(Grant).filter_by(owner=now.owner, tool=name).where(IN_FORCE)
    limit = select(ToolLimit.calls_per_hour).filter_by(owner=now.owner, tool=name)
    rules = [each for each in _listed(now) if name in each.rule.tools]
    with rt.store.read() as session:
        moment, given = database_now(session), session.scalars(grants.order_by(Grant.ends_at))
        return render_template(
            "envoy/rules/tool.html",
            now=now,
            about=Described(found),
            rules=rules,
            days=DAYS,
            grants=[grant for grant in given if grant.state(moment) == "active"],
            limit=session.scalar(limit),
            offered=offered_fields(session, now.owner, [found]),
        )


def _submit(draft: Draft) -> Page | Response:
    if "update" in request.form or "pick" in request.form:
        return rule_editor.render(draft)
    if draft.faults:
        return rule_editor.render(draft, Rejected(draft.faults))
    if "try" in request.form:
        return _try(draft)
    if form := submit([draft.edit]):
        refused = replace(draft, now=form.configuration, edit=form.edits[0])
        return rule_editor.render(refused, form.refusal)
    state = "It only watches until you enforce it." if draft.values["watch"] else "It applies now."
    notify(f"{draft.edit.name} is saved. {state}")
    return redirect(url_for(".index"))


def _try(draft: Draft) -> Page:
    try:
        save(rt.catalog, Author.of(person()), [draft.edit], dry_run=True)
    except Rejected as rejected:
        return rule_editor.render(draft, rejected)
    definition = draft.edit.parse()
    assert isinstance(definition, RuleDefinition)
    trial = try_rule(rt.catalog, draft.now.owner, draft.edit.name, definition, DAYS)
    return rule_editor.render(draft, trial=trial)


def _listed(now: Configuration) -> list[Listed]:
    with rt.store.read() as session:
        records = records_of(session, now.owner)
    installed = now.inventory.tools
    return [
        Listed(
            rule,
            sentence(key, now.require("rule", key)),
            records.get(key, Record()),
            [fault for _, fault in faults_of(rule, installed)],
            [name for name in rule.tools if name not in installed],
        )
        for key, rule in now.gate_rules.items()
    ]
