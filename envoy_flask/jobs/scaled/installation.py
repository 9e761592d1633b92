"""The Redis client, and the names that keep installations on one Redis apart."""

import hashlib
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from sqlalchemy import text

from envoy_flask.db.store import Store
from envoy_flask.errors import SetupError

TIMEOUT_SECONDS = 2
_KOMBUS_OPTIONS = ("ssl_cert_reqs", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")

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
                _rebuilt(url, _options(url)),
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            pool = self.redis.connection_pool
            pool.connection_class(**pool.connection_kwargs)  # It checks the options.
        except (TypeError, RedisError) as error:
            problem = str(error).rpartition("() got ")[2]
            raise SetupError(f"An option in ENVOY_REDIS_URL is not valid: {problem}.") from None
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


def for_celery(url: str) -> str:
    """Kombu takes the database from the path, and fails on most of redis-py's options."""
    options = _options(url)
    kept = {name: value for name, value in options.items() if name in _KOMBUS_OPTIONS}
    if url.startswith("rediss://"):
        # Unless it is told to check, kombu gives the password to a server with any certificate.
        kept.setdefault("ssl_cert_reqs", "required")
    parts = urlsplit(url)
    if "password" in options and "@" not in parts.netloc:
        name, password = (quote(options.get(key, ""), safe="") for key in ("username", "password"))
        parts = parts._replace(netloc=f"{name}:{password}@{parts.netloc}")
    return _rebuilt(
        parts._replace(path=f"/{options['db']}" if "db" in options else parts.path).geturl(), kept
    )


def _options(url: str) -> dict[str, str]:
    options = dict(parse_qsl(urlsplit(url).query))
    if "ssl_cert_reqs" in options:
        # Celery's documentation spells it CERT_REQUIRED.
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().rpartition("cert_")[2]
    return options


def _rebuilt(url: str, options: dict[str, str]) -> str:
    return urlsplit(url)._replace(query=urlencode(options, safe="/")).geturl()
