"""Accounting's background work: delivering webhooks, and dropping rows whose time is up."""

from datetime import timedelta
from typing import TYPE_CHECKING

from sqlalchemy import delete

from envoy_flask.accounting import chores, delivery, usage
from envoy_flask.accounting.budgets import HOUR
from envoy_flask.models.budget import ToolUse
from envoy_flask.models.store import Store, database_now
from envoy_flask.models.webhook import Delivery

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

_DELIVERIES_KEPT = timedelta(days=7)


def run(rt: "Runtime") -> None:
    """Called every few seconds in each process. When idle it is two small queries."""
    delivery.deliver_due(rt)
    chores.do_when_due(rt.store, "tidy", lambda: tidy(rt.store))


def tidy(store: Store) -> bool:
    with store.write() as session:
        now = database_now(session)
        session.execute(delete(ToolUse).where(ToolUse.at < now - HOUR))
        old = Delivery.created_at < now - _DELIVERIES_KEPT
        session.execute(delete(Delivery).where(old, Delivery.status != "waiting"))
        usage.unlink_forgotten(session)
    return False
