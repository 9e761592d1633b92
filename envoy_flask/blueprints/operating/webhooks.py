"""The operator's pages of webhooks and their deliveries."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from envoy_flask.audit import webhooks
from envoy_flask.audit.webhooks import TOPICS, Destination
from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.plugins import known_owners
from envoy_flask.db.tables.webhook import Delivery, Webhook
from envoy_flask.errors import BadInput, Missing

bp = Blueprint("webhooks", __name__, url_prefix="/webhooks")

_RECENT = 30


@bp.get("")
@operators
def index() -> str:
    return _list({}, {})


@bp.post("")
@operators
def add() -> ResponseReturnValue:
    try:
        webhook = Webhook(**dict(Destination.from_form(request.form)))
    except BadInput as refusal:
        return _list(request.form, refusal.fields), refusal.status
    secret = webhooks.replace_secret(webhook, rt.keyring())
    with rt.store.write() as session:
        session.add(webhook)
    # No redirect: the secret would have to travel in the session's cookie.
    return _page(webhook.id, secret=secret), 201


@bp.get("/<webhook_id>")
@operators
def show(webhook_id: str) -> str:
    return _page(webhook_id)


@bp.post("/<webhook_id>")
@operators
def save(webhook_id: str) -> ResponseReturnValue:
    try:
        destination = Destination.from_form(request.form)
    except BadInput as refusal:
        return _page(webhook_id, request.form, refusal.fields), refusal.status
    with rt.store.write() as session:
        webhook = _find(session, webhook_id)
        webhook.url, webhook.topic = destination.url, destination.topic
    return _back_to(webhook, "Webhook saved.")


@bp.post("/<webhook_id>/secret")
@operators
def replace_secret(webhook_id: str) -> str:
    with rt.store.write() as session:
        secret = webhooks.replace_secret(_find(session, webhook_id), rt.keyring())
    return _page(webhook_id, secret=secret)


@bp.post("/<webhook_id>/test")
@operators
def send_test(webhook_id: str) -> ResponseReturnValue:
    with rt.store.write() as session:
        webhook = _find(session, webhook_id)
        webhooks.enqueue_test(session, webhook)
    return _back_to(webhook, "A test event is on its way. Reload in a few seconds for the result.")


@bp.post("/<webhook_id>/retry")
@operators
def retry(webhook_id: str) -> ResponseReturnValue:
    with rt.store.write() as session:
        webhook = _find(session, webhook_id)
        webhooks.retry(session, webhook)
    return _back_to(webhook, "The undelivered events are on their way again.")


@bp.post("/<webhook_id>/delete")
@operators
def delete(webhook_id: str) -> ResponseReturnValue:
    with rt.store.write() as session:
        webhooks.remove(session, _find(session, webhook_id))
    notify("Webhook deleted.")
    return redirect(url_for(".index"), 303)


def _find(session: Session, webhook_id: str) -> Webhook:
    if webhook := session.get(Webhook, webhook_id):
        return webhook
    raise Missing("There is no such webhook. It may have been deleted.")


def _back_to(webhook: Webhook, notice: str) -> ResponseReturnValue:
    notify(notice)
    return redirect(url_for(".show", webhook_id=webhook.id), 303)


def _undelivered(session: Session) -> dict[str, int]:
    troubled = select(Delivery.webhook_id, func.count()).where(Delivery.problem.is_not(None))
    return dict(session.execute(troubled.group_by(Delivery.webhook_id)).all())


def _list(values: Mapping[str, Any], errors: Mapping[str, str]) -> str:
    with rt.store.read() as session:
        found = session.scalars(select(Webhook).order_by(Webhook.created_at)).all()
        undelivered = _undelivered(session)
    return render_template(
        "envoy/webhooks/index.html",
        webhooks=found,
        undelivered=undelivered,
        topics=TOPICS,
        values=values,
        errors=errors,
        has_owners=rt.host.owner is not None,
        has_public_url=bool(rt.settings.public_url),
    )


def _page(
    webhook_id: str,
    values: Mapping[str, Any] | None = None,
    errors: Mapping[str, str] | None = None,
    secret: str | None = None,
) -> str:
    with rt.store.read() as session:
        webhook = _find(session, webhook_id)
        its = select(Delivery).where(Delivery.webhook_id == webhook_id)
        deliveries = session.scalars(its.order_by(Delivery.id.desc()).limit(_RECENT)).all()
        undelivered = _undelivered(session).get(webhook_id, 0)
    return render_template(
        "envoy/webhooks/show.html",
        webhook=webhook,
        deliveries=deliveries,
        undelivered=undelivered,
        topics=TOPICS,
        values=values or {"url": webhook.url, "topic": webhook.topic},
        errors=errors or {},
        secret=secret,
        owner_is_known=webhook.owner in {None, person().owner, *known_owners(rt.catalog)},
    )
