"""The same load on PostgreSQL, Redis and Celery, and what a turn asks of each."""

import sys
import time
from pathlib import Path
from typing import Any

from redis import Redis as RedisClient
from sqlalchemy import text

from benchmarks.speed import reach
from benchmarks.speed.crowd import REPLY_TOKENS, Crowd
from benchmarks.speed.processes import HARNESS_CORE, Tree, on_server_core
from benchmarks.speed.provider import TOKENS_PER_SECOND
from benchmarks.speed.servers import Envoy
from scripts.services import Postgres, Redis

_DATABASE_COUNTS = text("""
    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS "write transactions",
           xact_commit + xact_rollback AS "transactions of all kinds",
           tup_inserted + tup_updated + tup_deleted AS "rows written",
           (pg_current_wal_lsn() - '0/0') / 1000 AS "write-ahead log, KB"
    FROM pg_stat_database WHERE datname = current_database()
""")


class ScaledEnvoy(Envoy):
    """The web process, PostgreSQL and Redis share a core. The worker shares the harness's."""

    def _start(self) -> None:
        # PostgreSQL may run as another user.
        self.folder.chmod(0o711)
        with on_server_core():
            postgres = self.stack.enter_context(Postgres(self.folder / "postgres"))
            redis = self.stack.enter_context(Redis(self.folder / "redis"))
        self.redis = self.stack.enter_context(RedisClient.from_url(redis.url))
        database_url = postgres.url.replace("postgres://", "postgresql+psycopg://")
        self.env |= {"ENVOY_DATABASE_URL": database_url, "ENVOY_REDIS_URL": redis.url}
        super()._start()
        self._run("worker", str(Path(sys.executable).with_name("envoy-flask")), "worker")
        self.trees["worker"].root.cpu_affinity([HARNESS_CORE])
        self.trees |= {"PostgreSQL": Tree(postgres.process.pid), "Redis": Tree(redis.process.pid)}

    def counts(self) -> reach.Figures:
        with self.store.read() as session:
            database = session.execute(_DATABASE_COUNTS).one()._asdict()
        redis: Any = self.redis.info("everything")
        return {
            **{name: float(count) for name, count in database.items()},
            "Redis: messages published": redis["cmdstat_publish"]["calls"],
            "Redis: jobs queued": redis["cmdstat_lpush"]["calls"],
            "Redis: commands of all kinds": redis["total_commands_processed"],
            "Redis: KB received": redis["total_net_input_bytes"] / 1000,
            **{f"CPU of {role}, ms": 1000 * t.cpu_seconds() for role, t in self.trees.items()},
        }


async def run() -> None:
    await reach.print_repeated(_once, 1)


async def _once() -> reach.Figures:
    async with ScaledEnvoy() as server:
        figures = await reach.unloaded(server)
        crowd = Crowd(server)
        await crowd.open(reach.IDLE_SOCKETS + reach.STREAMS)
        await crowd.grow_to(reach.STREAMS)
        figures |= await reach.loaded(server, crowd)

        started, before = time.monotonic(), server.counts()
        stretch = await crowd.measure(REPLY_TOKENS / TOKENS_PER_SECOND)
        turns = stretch.tokens_per_second * (time.monotonic() - started) / REPLY_TOKENS
        for name, count in server.counts().items():
            figures[f"a turn: {name}"] = (count - before[name]) / turns
        figures |= {f"memory of {role}, MB": t.megabytes() for role, t in server.trees.items()}
        await crowd.leave()
    return figures | {"tokens lost": crowd.lost}
