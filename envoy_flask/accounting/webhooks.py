"""Putting events in the outbox of the webhooks that want them. `delivery` sends them on."""

from dataclasses import asdict
from typing import Any

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from envoy_flask.events import Event
from envoy_flask.models.base import Clock
from envoy_flask.models.webhook import Delivery, Webhook

TOPICS = {
    "approvals": "Approvals: a call waits, or is approved, edited or declined",
    "calls": "Calls: everything that the ledger records",
}


def enqueue(session: Session, event: Event) -> None:
    """In the transaction of what it tells of, so that neither exists without the other."""
    if event.call is None:
        return
    wanting = select(Webhook.id).where(or_(Webhook.owner.is_(None), Webhook.owner == event.owner))
    if event.call.status not in ("pending", "declined") and event.type != "call.approved":
        wanting = wanting.where(Webhook.topic == "calls")
    # The lock keeps a webhook that is being deleted from failing the turn's transaction.
    for webhook_id in session.scalars(wanting.with_for_update(read=True, key_share=True)).all():
        data = asdict(event)
        payload = {"type": data.pop("type"), "timestamp": data.pop("at").isoformat(), "data": data}
        add_delivery(session, webhook_id, payload)


def add_delivery(session: Session, webhook_id: str, payload: dict[str, Any]) -> None:
    session.add(
        Delivery(
            webhook_id=webhook_id,
            type=payload["type"],
            payload=payload,
            due_at=Clock(),
            created_at=Clock(),
        )
    )
