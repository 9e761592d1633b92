"""Webhooks, and putting events in the outbox of those that want them. `delivery` sends them."""

import base64
import hmac
import re
import secrets
from dataclasses import asdict, replace
from typing import Literal

import httpx2
from pydantic import Field, field_validator
from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from envoy_flask.audit import outbox
from envoy_flask.db.encryption import Keyring, Unreadable
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.webhook import CHANNEL, Delivery, Webhook
from envoy_flask.events import Event
from envoy_flask.forms import Form

TOPICS = {
    "approvals": "Approvals: a call waits, or is approved, edited or declined",
    "calls": "Calls: everything that the ledger records",
}

_PREFIX = "whsec_"
_HOST = re.compile(r"[\w.:-]+")
_NOT_WHOLE = "It must be a whole address, such as https://example.com/envoy"


class Destination(Form):
    url: str = Field(max_length=2000)
    owner: str | None = Field(default=None, max_length=200)
    topic: Literal["approvals", "calls"] = "approvals"

    @field_validator("url")
    @classmethod
    def _be_an_address(cls, url: str) -> str:
        try:
            address = httpx2.URL(url)
            host = address.raw_host.decode()
        except (httpx2.InvalidURL, UnicodeError):
            raise ValueError(_NOT_WHOLE) from None
        reachable = _HOST.fullmatch(host) and 0 <= (address.port or 0) < 2**16
        if address.scheme not in ("http", "https") or not reachable:
            raise ValueError(_NOT_WHOLE)
        if address.userinfo:
            raise ValueError("Leave out the name and password: the signature proves the sender")
        return url


def replace_secret(webhook: Webhook, keyring: Keyring) -> str:
    """The new secret, which can be shown this once."""
    secret = _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    webhook.sealed_secret = keyring.encrypt(secret)
    return secret


def secret_of(webhook: Webhook, keyring: Keyring) -> str:
    try:
        return keyring.decrypt(webhook.sealed_secret)
    except Unreadable:
        raise outbox.Undelivered(
            "Its secret was stored under another secret key. Add that key to "
            "ENVOY_OLD_SECRET_KEYS, or replace the secret."
        ) from None


def remove(session: Session, webhook: Webhook) -> None:
    session.execute(delete(Delivery).where(Delivery.webhook_id == webhook.id))
    session.delete(webhook)


def enqueue_test(session: Session, queue: str | None, recipient: str | None = None) -> None:
    payload = {"type": "webhook.test", "timestamp": utc_now().isoformat(), "data": {}}
    outbox.add(session, queue, payload, recipient=recipient)


def retry(session: Session, webhook: Webhook) -> None:
    webhook.is_gone = False
    outbox.retry(session, webhook.id)


def enqueue(session: Session, event: Event) -> None:
    """Call it in the transaction that causes the event, so that both commit or neither."""
    if event.call is None:
        return
    is_approval = event.call.status in ("pending", "declined") or event.type == "call.approved"
    wanting = (
        select(Webhook.id)
        .where(or_(Webhook.owner.is_(None), Webhook.owner == event.owner), ~Webhook.is_gone)
        .where(Webhook.topic != CHANNEL if is_approval else Webhook.topic == "calls")
        # The lock keeps a webhook that is being deleted from failing the turn's transaction.
        .with_for_update(read=True, key_share=True)
    )
    # Use the connection: the session would flush rows that are still being changed.
    for webhook_id in session.connection().scalars(wanting).all():
        data = asdict(replace(event, result=None))
        del data["result"]
        payload = {"type": data.pop("type"), "timestamp": data.pop("at").isoformat(), "data": data}
        outbox.add(session, webhook_id, payload)


def signed_headers(secret: str, message_id: str, timestamp: int, body: bytes) -> dict[str, str]:
    key = base64.b64decode(secret.removeprefix(_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(timestamp),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
