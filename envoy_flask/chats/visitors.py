"""Anonymous visitors: the assistants that are open to them, and how much they may send."""

import hmac
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import TYPE_CHECKING, Literal

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from envoy_flask.config import Settings
from envoy_flask.db.store import advisory_lock, database_now
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.visitor import VisitorAct
from envoy_flask.errors import BadInput, LimitReached, Missing, Refusal, TooLarge
from envoy_flask.person import Person
from envoy_flask.providers.messages import Blob

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

Kind = Literal["chat", "message"]

_WINDOW = timedelta(hours=1)


def public_assistant(rt: "Runtime", public_id: str) -> Assistant:
    is_open = select(Assistant).where(Assistant.public_id == public_id, Assistant.public)
    with rt.store.read() as session:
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
def rationed(rt: "Runtime", visitor: Person, address: str, kinds: Sequence[Kind]) -> Iterator[None]:
    """Count the block against the hour's limits, or raise. One that is refused is not counted."""
    network = _digest(rt, _network_of(address))
    with rt.store.write() as session:
        advisory_lock(session, "visitors")
        now = database_now(session)
        session.execute(delete(VisitorAct).where(VisitorAct.at <= now - _WINDOW))
        acts = [VisitorAct(kind=k, visitor_id=visitor.id, network=network, at=now) for k in kinds]
        for act in acts:
            _require_room(session, rt.settings, act, now)
        session.add_all(acts)
    try:
        yield
    except Refusal:
        with rt.store.write() as session:
            session.execute(delete(VisitorAct).where(VisitorAct.id.in_(act.id for act in acts)))
        raise


def _require_room(session: Session, settings: Settings, act: VisitorAct, now: datetime) -> None:
    setting = f"visitor_{act.kind}s_per_hour"
    each = getattr(settings, setting)
    shared = each * settings.visitors_per_address
    limits = [
        ("You have", VisitorAct.visitor_id == act.visitor_id, each, setting),
        ("Your network has", VisitorAct.network == act.network, shared, "visitors_per_address"),
    ]
    for who, theirs, limit, name in limits:
        times = select(VisitorAct.at).where(VisitorAct.kind == act.kind, theirs)
        # There is room again once the last act that fits has left the window.
        if at := session.scalar(times.order_by(VisitorAct.at.desc()).offset(limit - 1).limit(1)):
            minutes = math.ceil((at + _WINDOW - now) / timedelta(minutes=1))
            subject = "new chats" if act.kind == "chat" else "messages"
            raise LimitReached(
                f"{who} reached the hourly limit on {subject}, which is {limit:,} "
                f"(ENVOY_{name.upper()}). Try again in {minutes} min."
            )


def _network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return str(parsed)


def _digest(rt: "Runtime", network: str) -> str:
    key = rt.secret_keys[0]
    key = key.encode() if isinstance(key, str) else key
    return hmac.new(key, f"envoy-network:{network}".encode(), "sha256").hexdigest()[:32]
