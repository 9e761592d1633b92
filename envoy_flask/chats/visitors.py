"""Anonymous visitors: the assistants that are open to them, and how much they may send."""

import hmac
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Literal

from sqlalchemy import delete, select

from envoy_flask.config import Settings
from envoy_flask.db.store import Store
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.visitor import VisitorAct
from envoy_flask.errors import BadInput, LimitReached, Missing, Refusal, TooLarge
from envoy_flask.person import Person
from envoy_flask.providers.messages import Blob
from envoy_flask.usage.rate_limits import HOUR, RateLimiter

Kind = Literal["chat", "message"]


def public_assistant(store: Store, public_id: str) -> Assistant:
    is_open = select(Assistant).where(Assistant.public_id == public_id, Assistant.public)
    with store.read() as session:
        assistant = session.scalar(is_open)
    if assistant is None:
        raise Missing("There is no such assistant, or it is no longer open to visitors.")
    return assistant


def check_message(settings: Settings, text: str, files: Sequence[Blob]) -> None:
    if files:
        raise BadInput("Files cannot be attached here. Paste the text instead.", field="files")
    if len(text) > settings.visitor_message_chars:
        raise TooLarge(
            f"The message is {len(text):,} characters long, and the limit is "
            f"{settings.visitor_message_chars:,} (ENVOY_VISITOR_MESSAGE_CHARS)."
        )


@contextmanager
def rate_limited(
    store: Store, settings: Settings, visitor: Person, network: str, kinds: Sequence[Kind]
) -> Iterator[None]:
    """Count the `with` block against the hourly limits, or raise. A refusal is not counted."""
    with store.write() as session:
        limiter = RateLimiter(session, VisitorAct.at, HOUR, "visitors")
        limiter.prune()
        acts = [
            VisitorAct(kind=kind, visitor_id=visitor.id, network=network, at=limiter.now)
            for kind in kinds
        ]
        for act in acts:
            _require_room(limiter, settings, act)
        session.add_all(acts)
    try:
        yield
    except Refusal:
        with store.write() as session:
            session.execute(delete(VisitorAct).where(VisitorAct.id.in_(act.id for act in acts)))
        raise


def _require_room(limiter: RateLimiter, settings: Settings, act: VisitorAct) -> None:
    setting = f"visitor_{act.kind}s_per_hour"
    each = getattr(settings, setting)
    shared = each * settings.visitors_per_address
    limits = [
        ("You have", VisitorAct.visitor_id == act.visitor_id, each, setting),
        ("Your network has", VisitorAct.network == act.network, shared, "visitors_per_address"),
    ]
    for who, theirs, limit, name in limits:
        if minutes := limiter.minutes_to_wait(limit, VisitorAct.kind == act.kind, theirs):
            subject = "new chats" if act.kind == "chat" else "messages"
            raise LimitReached(
                f"{who} reached the hourly limit on {subject}, which is {limit:,} "
                f"(ENVOY_{name.upper()}). Try again in {minutes} min."
            )


def network_digest(address: str, secret_key: str | bytes) -> str:
    """What is stored in place of an address. One IPv6 subscriber has a whole /64 to choose from."""
    with suppress(ValueError):
        ip = ip_address(address)
        if isinstance(ip, IPv6Address):
            address = str(ip.ipv4_mapped or IPv6Network((int(ip), 64), strict=False))
    key = secret_key.encode() if isinstance(secret_key, str) else secret_key
    return hmac.new(key, f"envoy-network:{address}".encode(), "sha256").hexdigest()[:32]
