"""Sending what is due in the outbox: signed events to webhooks, and notices to people."""

import json
import time
from functools import partial

import httpx2

from envoy_flask.audit import notices, outbox
from envoy_flask.audit.outbox import TIMEOUT_SECONDS, Undelivered
from envoy_flask.audit.webhooks import secret_of, signed_headers
from envoy_flask.calls.services import CallServices
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.tables.webhook import CHANNEL, Delivery, Webhook
from envoy_flask.providers.failures import seconds_to_wait
from envoy_flask.providers.http.proxies import proxy_for


def deliver_due(services: CallServices) -> None:
    """Needs an app context."""
    for webhook in outbox.due(services.store):
        if webhook is None:
            send = partial(notices.send_email, services)
        elif webhook.topic == CHANNEL:
            send = partial(notices.send_to_channel, services, webhook)
        else:
            send = partial(_post, services.keyring(), webhook)
        outbox.send_round(services.store, webhook.id if webhook else None, send)


def _transport(url: str) -> httpx2.HTTPTransport:
    # Unlike a client, it cannot follow a redirect and logs no address, which may hold a token.
    address = httpx2.URL(url)
    try:
        return httpx2.HTTPTransport(proxy=proxy_for(address))
    except (ValueError, ImportError, httpx2.InvalidURL):
        variable = f"{address.scheme.upper()}_PROXY (or ALL_PROXY)"
        raise Undelivered(f"{variable} cannot be used. Write it as http://host:port.") from None


def _post(keyring: Keyring, webhook: Webhook, delivery: Delivery) -> None:
    secret = secret_of(webhook, keyring)
    body = json.dumps(delivery.payload, separators=(",", ":")).encode()
    headers = signed_headers(secret, delivery.message_id, int(time.time()), body)
    request = httpx2.Request(
        "POST",
        webhook.url,
        content=body,
        headers=headers | {"content-type": "application/json", "user-agent": "envoy-flask"},
        extensions={"timeout": httpx2.Timeout(TIMEOUT_SECONDS).as_dict()},
    )
    try:
        with _transport(webhook.url) as transport:
            response = transport.handle_request(request)
            response.close()
    except httpx2.TimeoutException:
        raise Undelivered(f"There was no answer within {TIMEOUT_SECONDS} seconds.") from None
    except (httpx2.HTTPError, OSError, UnicodeError) as error:
        raise Undelivered(f"The connection failed: {str(error)[:200]}") from None
    if response.status_code == 410:
        raise Undelivered("The receiver answered 410: it wants no more events.", gone=True)
    if not response.is_success:
        advice = " Redirects are not followed: use the final address." * response.is_redirect
        problem = f"The receiver answered {response.status_code}.{advice}"
        wait = seconds_to_wait(response.headers.get("retry-after", ""))
        raise Undelivered(problem, answered=True, wait=wait or 0)
