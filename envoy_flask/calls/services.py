"""What the modules of this package are given to work with."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import Flask
from sqlalchemy.orm import Session

from envoy_flask.catalog import Catalog
from envoy_flask.config import Settings
from envoy_flask.db.encryption import Keyring
from envoy_flask.db.store import Store
from envoy_flask.db.tables.caller import Caller
from envoy_flask.db.transactions import Transaction, Transactions
from envoy_flask.host.callbacks import Host
from envoy_flask.host.context import context_with_urls
from envoy_flask.host.database import HostDatabase
from envoy_flask.host.people import People
from envoy_flask.jobs.fairness import Turnstiles
from envoy_flask.jobs.job import Job
from envoy_flask.jobs.leases import Leases
from envoy_flask.usage.rate_limits import MinuteCounter

T = TypeVar("T")


@dataclass(frozen=True)
class CallServices:
    app: Flask
    db: HostDatabase
    settings: Settings
    store: Store
    host: Host
    people: People
    catalog: Catalog
    leases: Leases
    transactions: Transactions
    dispatch: Callable[[Job], object]
    offer: Callable[[Job, Callable[[Job], None]], bool]
    """Runs a function as that job in this process, if a thread is free."""
    keyring: Callable[[], Keyring]
    site_url: str | None
    """The address of the host's own root, if it is known."""
    progress_listeners: list[Callable[[str, str], None]]
    """Each gets a call's id and every line that it reports. For the testing kit."""
    kinds: Mapping[str, type[Transaction]]
    """Each kind of caller, by what its ids have before a hyphen."""
    direct_calls: MinuteCounter
    turnstiles: Turnstiles

    def app_context(self) -> AbstractContextManager[Any]:
        """For the host's and the plugins' code."""
        return context_with_urls(self.app, self.site_url)

    def caller(self, session: Session, caller_id: str) -> Caller | None:
        return session.get(self._kind(caller_id).table, caller_id)

    def locked(self, caller_id: str) -> AbstractContextManager[Transaction]:
        return self.transactions.locked(self._kind(caller_id), caller_id)

    def locked_together(
        self, caller_ids: Iterable[str]
    ) -> AbstractContextManager[dict[str, Transaction]]:
        return self.transactions.locked_together({key: self._kind(key) for key in caller_ids})

    def retrying(self, caller_id: str, write: Callable[..., T], *args: Any) -> T:
        return self.transactions.retrying(self._kind(caller_id), caller_id, write, *args)

    def _kind(self, caller_id: str) -> type[Transaction]:
        return self.kinds[caller_id.rpartition("-")[0]]
