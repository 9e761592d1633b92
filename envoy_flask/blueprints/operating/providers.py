"""The operators' pages for providers and their models."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.providers import connections, models
from envoy_flask.catalog.providers.forms import EFFORTS
from envoy_flask.catalog.providers.history import connection_fields
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.provider import StoredModel
from envoy_flask.errors import BadInput, Missing, Refusal
from envoy_flask.providers import ProviderError
from envoy_flask.providers.failures import advice
from envoy_flask.providers.http.provider import WireProvider
from envoy_flask.providers.presets import PRESETS
from envoy_flask.saves import Overtaken, read_opened, write_opened

bp = Blueprint("providers", __name__)


@bp.get("/providers")
@operators
def index() -> ResponseReturnValue:
    return render_template(
        "envoy/providers/index.html",
        sources=rt.models.sources(),
        choices=rt.models.offered(person().owner),
        problems=rt.models.problems(),
        presets=PRESETS.values(),
    )


@bp.post("/default-model")
@operators
def choose_default() -> ResponseReturnValue:
    models.choose_default(rt.models, person(), request.form.get("model", ""), person().owner)
    notify(f"New chats now use {request.form['model']}.")
    return redirect(url_for(".index"), 303)


@bp.route("/providers/new", methods=["GET", "POST"])
@operators
def new() -> ResponseReturnValue:
    preset = PRESETS.get(request.args.get("preset", "compatible"))
    if preset is None:
        raise Missing("There is no such preset.")
    if request.method != "POST":
        label = "" if preset.key == "compatible" else preset.label
        form = {
            "key": connections.free_key(rt.models, preset),
            "label": label,
            "base_url": preset.base_url,
        }
        return render_form("envoy/providers/new.html", {}, preset=preset, form=form)
    try:
        with _changing():
            key = connections.add(rt.models, person(), preset, request.form)
    except BadInput as refusal:
        return render_form(
            "envoy/providers/new.html", {}, refusal, preset=preset, form=request.form
        )
    notify("Added the provider.")
    return list_models(key)


@bp.route("/providers/<key>", methods=["GET", "POST"])
@operators
def show(key: str) -> ResponseReturnValue:
    provider = connections.find(rt.models, key)
    if request.method != "POST":
        return _provider_page(provider)
    try:
        with _changing():
            cleared = connections.edit(rt.models, person(), key, request.form)
    except (BadInput, Overtaken) as refusal:
        return _provider_page(provider, refusal, request.form.to_dict())
    notify("Saved the connection.")
    if cleared:
        notify(
            f"The address changed, so enter extra headers again for: {', '.join(cleared)}",
            "warning",
        )
    return _back_to(key)


@bp.post("/providers/<key>/delete")
@operators
def delete(key: str) -> ResponseReturnValue:
    with _changing():
        connections.remove(rt.models, person(), connections.find(rt.models, key).key)
    notify("Removed the provider. Its chats still open, and can switch to another model.")
    return redirect(url_for(".index"), 303)


@bp.post("/providers/<key>/list")
@operators
def list_models(key: str) -> ResponseReturnValue:
    try:
        total = models.refresh(rt.models, person(), connections.find(rt.models, key))
    except ProviderError as failure:
        _report(failure)
    else:
        notify(f"Connected. The provider lists {total} model{'' if total == 1 else 's'}.")
    return _back_to(key)


@bp.post("/providers/<key>/enabled")
@operators
def enable(key: str) -> ResponseReturnValue:
    provider, chosen = connections.find(rt.models, key), set(request.form.getlist("enabled"))
    with _changing():
        models.enable(rt.models, person(), provider, chosen, read_opened(request.form))
    notify("Saved which models are enabled.")
    return _back_to(key)


@bp.post("/providers/<key>/models")
@operators
def add_model(key: str) -> ResponseReturnValue:
    provider, name = connections.find(rt.models, key), request.form.get("name", "")
    try:
        with _changing():
            models.add(rt.models, person(), provider, name.strip())
    except BadInput as refusal:
        return _provider_page(provider, refusal, {"name": name})
    notify(f"Enabled {name}.")
    return _back_to(key)


# A model's name may hold slashes, so it travels in the query.
@bp.route("/providers/<key>/model", methods=["GET", "POST"])
@operators
def model(key: str) -> ResponseReturnValue:
    provider = connections.find(rt.models, key)
    row = models.find(rt.models, provider, request.args.get("name", ""))
    if request.method != "POST":
        return _model_page(provider, row)
    try:
        with _changing():
            models.edit(rt.models, person(), provider, row.name, request.form)
    except (BadInput, Overtaken) as refusal:
        return _model_page(provider, row, refusal)
    notify(f"Saved {row.id}.")
    if "test" not in request.form:
        return _back_to(key)
    try:
        models.try_out(connections.find(rt.models, key), row.name)
    except ProviderError as failure:
        _report(failure)
    else:
        notify("The model answered.")
    return redirect(url_for(".model", key=key, name=row.name), 303)


@contextmanager
def _changing() -> Iterator[None]:
    """Say what a change means for new chats and for assistants."""
    owner = person().owner
    before = rt.models.offered(owner)
    yield
    after = [choice.id for choice in rt.models.offered(owner)]
    if after and [choice.id for choice in before[:1]] != after[:1]:
        if before and before[0].id in after and not before[0].model.demo:
            models.choose_default(rt.models, person(), before[0].id, owner)
        else:
            notify(f"New chats now use {after[0]}.", "info")
    if needy := _assistants_on([choice.id for choice in before if choice.id not in after]):
        notify(f"These assistants have lost their model, and need another: {needy}.", "warning")


def _assistants_on(model_ids: list[str]) -> str:
    """Other owners' are only counted."""
    with rt.store.read() as session:
        found = session.scalars(select(Assistant).where(Assistant.model.in_(model_ids))).all()
    names = sorted(each.name for each in found if each.owner == person().owner)
    others = len(found) - len(names)
    return ", ".join([*names, f"{others} of other owners"] if others else names)


def _provider_page(
    provider: WireProvider, refusal: Refusal | None = None, typed: dict[str, str] | None = None
) -> ResponseReturnValue:
    row = connections.stored(rt.models, provider.key)
    saved = connection_fields(row) if row else {}
    listed, sources = models.models_of(rt.models, provider), rt.models.sources()
    # A browser does not post the disabled box of a model that the environment sets.
    tickable = (model for model in listed if model.id not in sources.from_environment)
    return render_form(
        "envoy/providers/show.html",
        saved,
        refusal,
        provider=provider,
        preset=provider.preset,
        row=row,
        form=saved | (typed or {}),
        models=listed,
        ticks=write_opened(models.ticks(tickable)),
        sources=sources,
        needed_by=_assistants_on(
            [id for id in sources.offered if id.startswith(f"{provider.key}:")]
        ),
    )


def _model_page(provider: WireProvider, row: StoredModel, refusal: Refusal | None = None) -> Page:
    saved = models.form_fields(row, connections.stored(rt.models, provider.key))
    parameters = saved["parameters"] and json.dumps(
        saved["parameters"], indent=2, ensure_ascii=False
    )
    return render_form(
        "envoy/providers/model.html",
        saved,
        refusal,
        provider=provider,
        row=row,
        form=request.form if refusal else saved | {"parameters": parameters, "headers": ""},
        efforts=EFFORTS,
        header_names=models.header_names(rt.models, row),
    )


def _report(failure: ProviderError) -> None:
    fix = "Check the key." if failure.kind == "bad_key" else ""
    if failure.kind in {"timeout", "invalid_request", "ended_early"}:
        fix = "Check the address, and the model's name and options."
    notify(f"{advice(failure.kind)[0]}: {failure.message[:350].rstrip('.')}. {fix}", "error")


def _back_to(key: str) -> ResponseReturnValue:
    return redirect(url_for(".show", key=key), 303)
