"""Emptying the webhook outbox, at least once for each event, from any number of processes."""

import json
import logging
import time
import urllib.request
from collections.abc import Callable
from datetime import timedelta

import httpx2
from sqlalchemy import ColumnElement, select, update

from envoy_flask.audit.webhooks import signed_headers
from envoy_flask.db.encryption import Keyring, Unreadable
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.webhook import Delivery, Webhook

log = logging.getLogger(__name__)

RETRY_SECONDS = (5, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 10 * 3600)
_TIMEOUT_SECONDS = 10
_CLAIM = timedelta(minutes=1)
"""How long an attempt is left alone. After that its process is taken for dead."""
_ROUND_SECONDS = 5
"""How long one webhook's backlog may keep the others waiting."""
_REST = timedelta(seconds=30)
"""How long a receiver that gave no answer is spared the rest of its backlog."""


class _Undelivered(Exception):
    def __init__(self, problem: str, *, answered: bool = False) -> None:
        self.problem = problem
        self.answered = answered


def deliver_due(store: Store, keyring: Callable[[], Keyring]) -> None:
    due = select(Delivery.id).where(Delivery.webhook_id == Webhook.id, Delivery.due_at <= Clock())
    with store.read() as session:
        webhooks = session.scalars(select(Webhook).where(due.exists())).all()
    for webhook in webhooks:
        try:
            with _transport(webhook.url) as transport:
                _deliver_round(store, keyring(), transport, webhook)
        except _Undelivered as failure:
            if delivery := _claim(store, webhook):
                _note_failure(store, delivery, failure)


def _deliver_round(
    store: Store, keyring: Keyring, transport: httpx2.HTTPTransport, webhook: Webhook
) -> None:
    end_of_round = time.monotonic() + _ROUND_SECONDS
    while time.monotonic() < end_of_round and (delivery := _claim(store, webhook)):
        try:
            _post(keyring, transport, webhook, delivery)
        except _Undelivered as failure:
            _note_failure(store, delivery, failure)
        else:
            _note_success(store, delivery)


def _claim(store: Store, webhook: Webhook) -> Delivery | None:
    with store.write() as session:
        now = database_now(session)
        delivery = session.scalar(
            select(Delivery)
            .where(Delivery.webhook_id == webhook.id, Delivery.due_at <= now)
            .order_by(Delivery.due_at, Delivery.id)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        if delivery:
            delivery.attempts += 1
            delivery.due_at = now + _CLAIM
        return delivery


def _transport(url: str) -> httpx2.HTTPTransport:
    # Unlike a client, it cannot follow a redirect and logs no address, which may hold a token.
    address = httpx2.URL(url)
    proxy = urllib.request.getproxies().get(address.scheme)
    if proxy is None or urllib.request.proxy_bypass(address.host):
        return httpx2.HTTPTransport()
    try:
        return httpx2.HTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")
    except (ValueError, ImportError, httpx2.InvalidURL):
        variable = f"{address.scheme.upper()}_PROXY"
        raise _Undelivered(f"{variable} cannot be used. Write it as http://host:port.") from None


def _post(
    keyring: Keyring, transport: httpx2.HTTPTransport, webhook: Webhook, delivery: Delivery
) -> None:
    try:
        secret = keyring.decrypt(webhook.sealed_secret)
    except Unreadable:
        raise _Undelivered(
            "Its secret was stored under another secret key. Add that key to "
            "ENVOY_OLD_SECRET_KEYS, or replace the secret."
        ) from None
    body = json.dumps(delivery.payload, separators=(",", ":")).encode()
    headers = signed_headers(secret, delivery.message_id, int(time.time()), body)
    request = httpx2.Request(
        "POST",
        webhook.url,
        content=body,
        headers=headers | {"content-type": "application/json", "user-agent": "envoy-flask"},
        extensions={"timeout": httpx2.Timeout(_TIMEOUT_SECONDS).as_dict()},
    )
    try:
        response = transport.handle_request(request)
    except httpx2.TimeoutException:
        raise _Undelivered(f"There was no answer within {_TIMEOUT_SECONDS} seconds.") from None
    except (httpx2.HTTPError, OSError, UnicodeError) as error:
        raise _Undelivered(f"The connection failed: {str(error)[:200]}") from None
    response.close()
    if not response.is_success:
        advice = " Redirects are not followed: use the final address." * response.is_redirect
        raise _Undelivered(f"The receiver answered {response.status_code}.{advice}", answered=True)


def _same(delivery: Delivery) -> ColumnElement[bool]:
    # SQLite gives a deleted row's id to a new one.
    return (Delivery.id == delivery.id) & (Delivery.message_id == delivery.message_id)


def _note_success(store: Store, delivery: Delivery) -> None:
    with store.write() as session:
        done = {"status": "delivered", "payload": None, "due_at": None, "problem": None}
        session.execute(update(Delivery).where(_same(delivery)).values(done))


def _note_failure(store: Store, delivery: Delivery, failure: _Undelivered) -> None:
    log.warning("Webhook %s did not take delivery %s", delivery.webhook_id, delivery.message_id)
    with store.write() as session:
        now = database_now(session)
        if delivery.attempts > len(RETRY_SECONDS):
            status, due_at = "failed", None
        else:
            status, due_at = (
                "waiting",
                now + timedelta(seconds=RETRY_SECONDS[delivery.attempts - 1]),
            )
        session.execute(
            update(Delivery)
            .where(_same(delivery), Delivery.status == "waiting")
            .where(Delivery.attempts == delivery.attempts)
            .values(status=status, due_at=due_at, problem=failure.problem)
        )
        if not failure.answered:
            backlog = (
                select(Delivery.id)
                .where(Delivery.webhook_id == delivery.webhook_id, Delivery.due_at <= now)
                .with_for_update(skip_locked=True)
            )
            session.execute(
                update(Delivery).where(Delivery.id.in_(backlog)).values(due_at=now + _REST)
            )
