"""`doctor`'s checks of Redis, and of the other processes that share the database."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import func, select

from envoy_flask.db.store import database_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.process import Process, living, overdue_tools
from envoy_flask.jobs.heartbeat import key_mismatch
from envoy_flask.operations.findings import Finding, failure, fine, warning
from envoy_flask.runtime import Runtime


def check_redis(rt: Runtime) -> Iterator[Finding]:
    if not rt.settings.redis_url:
        if rt.celery is not None:
            yield warning("The host's Celery app gets no jobs until ENVOY_REDIS_URL is set.")
        return
    from redis import RedisError

    from envoy_flask.jobs.scaled.installation import Installation

    installation = Installation(rt.settings.redis_url or "", rt.store)
    try:
        with installation.redis as redis:
            redis.publish(f"{installation.name()}.doctor", "")
    except RedisError as error:
        yield failure(f"Redis cannot be used ({error}). Start it, or correct ENVOY_REDIS_URL.")
    else:
        yield fine(f"Redis answers. This installation's names there begin {installation.name()}")


def check_processes(rt: Runtime) -> Iterator[Finding]:
    with rt.store.read() as session:
        processes = living(session)
    roles = Counter(process.role for process in processes)
    if rt.settings.redis_url and not roles["worker"]:
        yield failure(f"No worker is running, so replies wait. Run: {rt.command} worker")
    elif roles:
        counts = ", ".join(f"{count} {role}" for role, count in sorted(roles.items()))
        yield fine(f"Running: {counts}.")
    if roles["embedded"] and (rt.settings.redis_url or len(roles) > 1):
        odd = next(process for process in processes if process.role == "embedded")
        yield warning(f"ENVOY_REDIS_URL is not set for {odd}. Set it for all or for none.")
    if mismatch := key_mismatch(rt.keyring(), processes):
        yield failure(mismatch)
    elif processes:
        yield fine("The secret key here matches that of every running process.")


def check_background_work(rt: Runtime) -> Iterator[Finding]:
    with rt.store.read() as session:
        processes, now = session.scalars(select(Process)).all(), database_now(session)
        long_ago = now - timedelta(seconds=rt.settings.lease_seconds)
        is_late = Call.has_status("pending", "running") & (Call.deadline < long_ago)
        late = session.scalar(select(func.count()).where(is_late))
    alive = [process for process in processes if process.alive_until > now]
    findings = [
        failure(f"The {task} of {process} has stopped. Read its log, and restart it.")
        for process in alive
        for task in (process.troubles or {}).get("stalled", ())
    ]
    findings += (
        warning(f"The heartbeat of {process} has stopped. If it still runs, restart it.")
        for process in processes
        if now - timedelta(hours=1) < process.alive_until <= now
    )
    findings += (
        warning(f"{tool} holds {threads} threads that hang. Give its I/O a timeout, and restart.")
        for tool, threads in overdue_tools(alive).items()
    )
    if late:
        report = failure if processes else warning
        findings.append(
            report(f"No sweep has settled {late} calls whose time ran out. Start or restart Envoy.")
        )
    yield from findings or [fine("No background work is overdue.")]
