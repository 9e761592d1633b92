"""The budget pages: an admin's for people and tools, an operator's for owners."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from envoy_flask.blueprints.access import admins, operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.plugins import known_owners
from envoy_flask.db.tables.budget import EACH_USER, WHOLE_OWNER
from envoy_flask.db.tables.usage import spender_of
from envoy_flask.errors import BadInput, Missing, Refusal
from envoy_flask.saves import Overtaken, read_opened
from envoy_flask.usage import limits, prices
from envoy_flask.usage.caps import KINDS
from envoy_flask.usage.limits import Caps, HourlyLimit

bp = Blueprint("budgets", __name__, url_prefix="/budgets")

_MOST_PEOPLE = 50


@bp.get("")
@admins
@operators
def index() -> ResponseReturnValue:
    if not person().is_admin:
        return redirect(url_for(".owners"))
    owner = person().owner
    with rt.store.read() as session:
        whole = limits.usage_of_owner(session, owner)
        default = limits.saved_caps(session, owner, EACH_USER)
        people = limits.usage_of_people(session, owner)
    return render_template(
        "envoy/budgets/people.html",
        kinds=KINDS,
        whole=whole,
        default=dict(default),
        standings=[one for at, one in enumerate(people) if at < _MOST_PEOPLE or one.has_own_caps],
        spenders=len(people),
        members=list(_members().items()),
    )


@bp.route("/users", methods=["GET", "POST"])
@admins
def each_user() -> ResponseReturnValue:
    about = "Each user has these caps to themselves. A blank field is no cap."
    return _edit_caps(person().owner, EACH_USER, "Caps for each user", about, ".index")


@bp.route("/person", methods=["GET", "POST"])
@admins
def one_person() -> ResponseReturnValue:
    owner, spender = person().owner, request.args.get("key", "")
    with rt.store.read() as session:
        standings = limits.usage_of_people(session, owner)
    names = {standing.key: standing.name for standing in standings} | _members()
    if spender not in names:
        raise Missing("There is no such person here. Choose one on the Budgets page.")
    about = "These replace the caps that each user has. A blank field keeps that one."
    name = names[spender]
    return _edit_caps(owner, spender, f"Caps for {name}", about, ".index", name)


@bp.get("/owners")
@operators
def owners() -> str:
    with rt.store.read() as session:
        standings = limits.usage_of_owners(session)
    return render_template("envoy/budgets/owners.html", kinds=KINDS, standings=standings)


@bp.route("/owner", methods=["GET", "POST"])
@operators
def one_owner() -> ResponseReturnValue:
    owner = limits.owner_named(request.args.get("key", ""))
    about = "All of this owner's users and visitors share these caps. A blank field is no cap."
    if owner != person().owner and owner not in known_owners(rt.catalog):
        about += " Envoy has not met this owner yet, so check the spelling."
    return _edit_caps(owner, WHOLE_OWNER, f"Caps for the owner “{owner}”", about, ".owners")


def _members() -> dict[str, str]:
    return {spender_of(member.id): member.name for member in rt.people.of(person().owner)}


def _edit_caps(
    owner: str, subject: str, title: str, about: str, back: str, user_name: str | None = None
) -> ResponseReturnValue:
    refusal = None
    if request.method == "POST":
        try:
            caps, opened = dict(Caps.from_form(request.form)), read_opened(request.form)
            with rt.store.write() as session:
                limits.set_caps(session, person(), owner, subject, caps, user_name, opened)
        except (BadInput, Overtaken) as error:
            refusal = error
        else:
            notify("Caps saved. They apply from the next step.")
            return redirect(url_for(back), 303)
    with rt.store.read() as session:
        saved = dict(limits.saved_caps(session, owner, subject))
    models = [each.id for each in rt.models.offered(owner) if not each.model.demo]
    return render_form(
        "envoy/budgets/caps.html",
        saved,
        refusal,
        title=title,
        about=about,
        back=url_for(back),
        unpriced=prices.unpriced(rt.store, models),
    )


@bp.get("/tools")
@admins
def tools(refusal: Refusal | None = None) -> Page:
    installed = sorted(rt.catalog.inventory(person().owner).tools)
    with rt.store.read() as session:
        hourly = limits.hourly_limits(session, person().owner)
    context = {"installed": installed, "hourly": hourly, "values": request.form or request.args}
    return render_form("envoy/budgets/tools.html", hourly, refusal, **context)


@bp.post("/tools")
@admins
def limit_tool() -> ResponseReturnValue:
    owner, tool = person().owner, request.form.get("tool", "")
    installed = rt.catalog.inventory(owner).tools
    try:
        limit, opened = HourlyLimit.from_form(request.form), read_opened(request.form)
        with rt.store.write() as session:
            limits.set_hourly_limit(session, person(), tool, limit, installed, opened)
    except (BadInput, Overtaken) as refusal:
        return tools(refusal)
    notify(f"The limit on {tool} is saved." if limit.calls_per_hour else f"{tool} has no limit.")
    return redirect(url_for(".tools"), 303)
