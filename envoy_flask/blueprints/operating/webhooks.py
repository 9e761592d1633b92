"""The operator's pages of webhooks and their deliveries."""

from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from envoy_flask.audit import channels, outbox, webhooks
from envoy_flask.audit.channels import Channel
from envoy_flask.audit.webhooks import TOPICS, Destination
from envoy_flask.blueprints.access import operators
from envoy_flask.blueprints.current import person, rt
from envoy_flask.blueprints.form_pages import Page, render_form
from envoy_flask.blueprints.view import notify
from envoy_flask.catalog.plugins import known_owners
from envoy_flask.db.tables.change import hold_history, record_change
from envoy_flask.db.tables.webhook import CHANNEL, Delivery, Webhook
from envoy_flask.errors import BadInput, Missing, Refusal
from envoy_flask.saves import (
    Overtaken,
    changed_fields,
    read_opened,
)

bp = Blueprint("webhooks", __name__, url_prefix="/webhooks")

_RECENT = 30


@bp.get("")
@operators
def index(refusal: BadInput | None = None) -> str:
    with rt.store.read() as session:
        found = session.scalars(select(Webhook).order_by(Webhook.created_at)).all()
        undelivered = _undelivered(session)
        troubled = select(Delivery.problem).filter_by(webhook_id=None).where(Delivery.problem != "")
        email_problem = session.scalar(troubled.order_by(Delivery.id.desc()).limit(1))
    return render_template(
        "envoy/webhooks/index.html",
        webhooks=found,
        undelivered=undelivered,
        topics=TOPICS,
        values=request.form,
        errors=refusal.fields if refusal else {},
        email_problem=email_problem,
        sender=rt.settings.smtp_url and (rt.settings.mail_from or "nobody: set ENVOY_MAIL_FROM"),
        channels_fix=None if channels.is_installed() else channels.INSTALL,
        has_owners=rt.host.owner is not None,
        has_public_url=bool(rt.settings.public_url),
    )


@bp.post("")
@operators
def add() -> ResponseReturnValue:
    try:
        webhook = Webhook(**dict(Destination.from_form(request.form)))
    except BadInput as refusal:
        return index(refusal), refusal.status
    secret = webhooks.replace_secret(webhook, rt.keyring())
    with rt.store.write() as session:
        session.add(webhook)
        _record(session, webhook, None, _fields(webhook), "added")
    # No redirect: the secret would have to travel in the session's cookie.
    return show(webhook.id, secret=secret)[0], 201


@bp.post("/channels")
@operators
def add_channel() -> ResponseReturnValue:
    try:
        channel = Channel.from_form(request.form)
    except BadInput as refusal:
        return index(refusal), refusal.status
    webhook = Webhook(url=channel.label, topic=CHANNEL, owner=channel.owner, role=channel.role)
    webhook.sealed_secret = rt.keyring().encrypt(channel.address)
    with rt.store.write() as session:
        session.add(webhook)
        _record(session, webhook, None, _fields(webhook), "added")
    return _back_to(webhook, "Channel added. Send a test to check it.")


@bp.post("/email/test")
@operators
def test_email() -> ResponseReturnValue:
    if person().email:
        with rt.store.write() as session:
            webhooks.enqueue_test(session, None, person().id)
        notify(f"A test is on its way to {person().email}. A failure will be listed here.")
    else:
        notify("Your account has no email address to send a test to.", "warning")
    return redirect(url_for(".index"), 303)


@bp.post("/email/retry")
@operators
def retry_email() -> ResponseReturnValue:
    with rt.store.write() as session:
        outbox.retry(session, None)
    notify("The undelivered emails are on their way again.")
    return redirect(url_for(".index"), 303)


@bp.get("/<webhook_id>")
@operators
def show(webhook_id: str, refusal: Refusal | None = None, secret: str | None = None) -> Page:
    with rt.store.read() as session:
        webhook = _find(session, webhook_id)
        its = select(Delivery).where(Delivery.webhook_id == webhook_id)
        deliveries = session.scalars(its.order_by(Delivery.id.desc()).limit(_RECENT)).all()
        undelivered = _undelivered(session).get(webhook_id, 0)
    return render_form(
        "envoy/webhooks/show.html",
        _fields(webhook),
        refusal,
        webhook=webhook,
        deliveries=deliveries,
        undelivered=undelivered,
        topics=TOPICS,
        secret=secret,
        owner_is_known=webhook.owner in {None, person().owner, *known_owners(rt.catalog)},
    )


@bp.post("/<webhook_id>")
@operators
def save(webhook_id: str) -> ResponseReturnValue:
    try:
        posted = _fields(Destination.from_form(request.form))
        with rt.store.write() as session:
            hold_history(session, None)
            now = _fields(webhook := _signed(session, webhook_id))
            values = now | changed_fields(read_opened(request.form), posted, now)
            webhook.url, webhook.topic, webhook.is_gone = values["url"], values["topic"], False
            _record(session, webhook, now, values, "changed")
    except (BadInput, Overtaken) as refusal:
        return show(webhook_id, refusal)
    return _back_to(webhook, "Webhook saved.")


@bp.post("/<webhook_id>/secret")
@operators
def replace_secret(webhook_id: str) -> Page:
    with rt.store.write() as session:
        secret = webhooks.replace_secret(webhook := _signed(session, webhook_id), rt.keyring())
        _record(session, webhook, None, {}, "replaced the secret of")
    return show(webhook_id, secret=secret)


@bp.post("/<webhook_id>/test")
@operators
def send_test(webhook_id: str) -> ResponseReturnValue:
    with rt.store.write() as session:
        webhook = _find(session, webhook_id)
        webhooks.enqueue_test(session, webhook.id)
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
        _record(session, webhook := _find(session, webhook_id), _fields(webhook), None, "deleted")
        webhooks.remove(session, webhook)
    notify("Webhook deleted.")
    return redirect(url_for(".index"), 303)


def _fields(webhook: Webhook | Destination) -> dict[str, Any]:
    return {"url": webhook.url, "topic": webhook.topic}


def _record(session: Session, webhook: Webhook, before: Any, after: Any, action: str) -> None:
    name = urlsplit(webhook.url).hostname or webhook.url
    record_change(session, None, person(), "webhook", name, before, after, action)


def _find(session: Session, webhook_id: str) -> Webhook:
    if webhook := session.get(Webhook, webhook_id):
        return webhook
    raise Missing("There is no such webhook. It may have been deleted.")


def _signed(session: Session, webhook_id: str) -> Webhook:
    if (webhook := _find(session, webhook_id)).topic == CHANNEL:
        raise Missing("A channel cannot be edited. Delete it, and add it again.")
    return webhook


def _back_to(webhook: Webhook, notice: str) -> ResponseReturnValue:
    notify(notice)
    return redirect(url_for(".show", webhook_id=webhook.id), 303)


def _undelivered(session: Session) -> dict[str | None, int]:
    troubled = select(Delivery.webhook_id, func.count()).where(Delivery.problem.is_not(None))
    return dict(session.execute(troubled.group_by(Delivery.webhook_id)).all())
