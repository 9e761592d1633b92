"""Accounting's background work: delivering webhooks, and dropping rows whose time is up."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete

from envoy_flask.audit import delivery
from envoy_flask.db.store import Store, database_now
from envoy_flask.db.tables.budget import ToolUse
from envoy_flask.db.tables.webhook import Delivery
from envoy_flask.jobs import periodic
from envoy_flask.usage import charging
from envoy_flask.usage.budgets import HOUR

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

_DELIVERIES_KEPT = timedelta(days=7)


def run(rt: "Runtime") -> None:
    """Called every few seconds in each process. When idle it is two small queries."""
    delivery.deliver_due(rt)
    periodic.do_when_due(rt.store, "tidy", lambda: tidy(rt.store))


def tidy(store: Store) -> bool:
    with store.write() as session:
        now = database_now(session)
        session.execute(delete(ToolUse).where(ToolUse.at < now - HOUR))
        old = Delivery.created_at < now - _DELIVERIES_KEPT
        session.execute(delete(Delivery).where(old, Delivery.status != "waiting"))
        charging.unlink_forgotten(session)
    return False
