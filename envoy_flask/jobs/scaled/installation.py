"""This installation's place in a Redis that others may use too."""

import hashlib

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from sqlalchemy import text

from envoy_flask.db.store import Store
from envoy_flask.errors import SetupError

TIMEOUT_SECONDS = 2

_WHERE_THE_TABLES_ARE = text(
    "SELECT system_identifier, current_database(), current_schema() FROM pg_control_system()"
)


class Installation:
    def __init__(self, url: str, store: Store) -> None:
        self.url, self._store = url, store
        self._name: str | None = None
        try:
            # No retries: whatever goes through Redis is a hint, and soon out of date.
            self.redis = Redis.from_url(
                url,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise SetupError(
                "ENVOY_REDIS_URL is not valid. Write it as redis://:password@host:6379/0."
            ) from None

    def name(self) -> str:
        """What the queue and the channels are called. The first call asks the database.

        Processes agree on it however each spells the database's URL, and a dump that is restored
        elsewhere gets another. Redis's database number is in it because pub/sub ignores that.
        """
        if self._name is None:
            with self._store.read() as session:
                place = tuple(session.execute(_WHERE_THE_TABLES_ARE).one())
            number = self.redis.get_connection_kwargs().get("db", 0)
            self._name = f"envoy.{hashlib.sha256(repr((place, number)).encode()).hexdigest()[:12]}"
        return self._name
