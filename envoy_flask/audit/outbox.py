"""The outbox: each delivery is made at least once, from any number of processes.

A queue is a webhook's id, or None for email.
"""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.base import Clock
from envoy_flask.db.tables.webhook import Delivery, Webhook

log = logging.getLogger(__name__)

RETRY_SECONDS = (5, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 10 * 3600)
TIMEOUT_SECONDS = 10
_CLAIM = timedelta(minutes=1)
"""How long an attempt may take. After that, its process is assumed to have died."""
_ROUND_SECONDS = 5
"""How long one queue's backlog may keep the others waiting."""
_REST_SECONDS = 30
"""How long deliveries to a receiver are paused after it fails to answer."""


class Undelivered(Exception):
    def __init__(
        self, problem: str, *, answered: bool = False, wait: float = 0, gone: bool = False
    ) -> None:
        """`wait` is the delay that the receiver asked for. `gone` means never send again."""
        self.problem, self.gone = problem, gone
        self.wait = min(wait, 86_400)
        self.rest = self.wait or (0 if answered else _REST_SECONDS)


def add(session: Session, queue: str | None, payload: dict[str, Any], **columns: Any) -> None:
    times = {"due_at": Clock(), "created_at": Clock()}
    session.add(
        Delivery(webhook_id=queue, type=payload["type"], payload=payload, **times, **columns)
    )


def due(store: Store) -> list[Webhook | None]:
    """The webhooks that have a delivery due, and None if email has."""
    queues = select(Delivery.webhook_id).where(Delivery.due_at <= Clock()).distinct()
    with store.read() as session:
        return [session.get(Webhook, key) if key else None for key in session.scalars(queues).all()]


def send_round(store: Store, queue: str | None, send: Callable[[Delivery], None]) -> None:
    end_of_round = time.monotonic() + _ROUND_SECONDS
    while time.monotonic() < end_of_round and (delivery := _claim(store, queue)):
        try:
            send(delivery)
        except Undelivered as failure:
            _note_failure(store, delivery, failure)
        else:
            _note_success(store, delivery)


def retry(session: Session, queue: str | None) -> None:
    """Start over with every delivery that an attempt has failed to make."""
    session.execute(
        update(Delivery)
        .where(Delivery.webhook_id == queue, Delivery.problem.is_not(None))
        .values(status="waiting", attempts=0, due_at=Clock(), problem=None)
    )


def _claim(store: Store, queue: str | None) -> Delivery | None:
    with store.write() as session:
        now = database_now(session)
        delivery = session.scalar(
            select(Delivery)
            .where(Delivery.webhook_id == queue, Delivery.due_at <= now)
            .order_by(Delivery.due_at, Delivery.id)
            .limit(1)
            .with_for_update(skip_locked=True)
        )
        if delivery:
            delivery.attempts += 1
            delivery.due_at = now + _CLAIM
        return delivery


def _same(delivery: Delivery) -> ColumnElement[bool]:
    # SQLite gives a deleted row's id to a new one.
    return (Delivery.id == delivery.id) & (Delivery.message_id == delivery.message_id)


def _note_success(store: Store, delivery: Delivery) -> None:
    with store.write() as session:
        done = {"status": "delivered", "payload": None, "due_at": None, "problem": None}
        session.execute(update(Delivery).where(_same(delivery)).values(done))


def _note_failure(store: Store, delivery: Delivery, failure: Undelivered) -> None:
    queue = delivery.webhook_id
    log.warning("Delivery %s to %s failed", delivery.message_id, queue or "email")
    waiting = update(Delivery).where(Delivery.webhook_id == queue, Delivery.status == "waiting")
    given_up = {"status": "failed", "due_at": None, "problem": failure.problem}
    with store.write() as session:
        now = database_now(session)
        if failure.gone:
            session.execute(update(Webhook).where(Webhook.id == queue).values(is_gone=True))
            session.execute(waiting.values(given_up))
            return
        this = waiting.where(_same(delivery), Delivery.attempts == delivery.attempts)
        if delivery.attempts > len(RETRY_SECONDS):
            session.execute(this.values(given_up))
        else:
            pause = timedelta(seconds=max(RETRY_SECONDS[delivery.attempts - 1], failure.wait))
            session.execute(this.values(due_at=now + pause, problem=failure.problem))
        if failure.rest:
            backlog = select(Delivery.id).where(
                Delivery.webhook_id == queue, Delivery.due_at <= now
            )
            resting = Delivery.id.in_(backlog.with_for_update(skip_locked=True))
            until = now + timedelta(seconds=failure.rest)
            session.execute(update(Delivery).where(resting).values(due_at=until))
