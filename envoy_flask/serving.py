"""Running under gunicorn: enough threads and files for the sockets, and draining on SIGTERM.

A host's own gunicorn configuration may import the hooks `pre_fork`, `post_worker_init` and
`worker_exit`, or all of `envoy_flask.gunicorn_config`.
"""

import gc
import logging
import math
import multiprocessing
import resource
import signal
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

from envoy_flask.config import Settings
from envoy_flask.errors import SetupError
from envoy_flask.jobs.runner import spawn
from envoy_flask.runtime import Runtime

log = logging.getLogger(__name__)

_PAGE_THREADS = 64
_IDLE_CONNECTIONS = 1000
_FILES_PER_SOCKET = 4
_SECONDS_TO_EXIT = 10
# At Python's 700, a turn's objects outlive several collections and fill the older generations,
# and collecting takes a quarter of the time that a provider's SDK needs to load.
_OBJECTS_PER_COLLECTION = 10_000


def options(settings: Settings) -> dict[str, Any]:
    """gunicorn's settings that follow from Envoy's."""
    threads = settings.max_sockets + _PAGE_THREADS
    grace = math.ceil(settings.drain_seconds) + _SECONDS_TO_EXIT
    return {
        # Each open socket holds a thread. Threads are made as they are needed.
        "worker_class": "gthread",
        "threads": threads,
        "worker_connections": threads + _IDLE_CONNECTIONS,
        "graceful_timeout": grace,
        # A worker that drains after a reload has stopped its heartbeat.
        "timeout": max(grace, 30),
        # The query string stays out: it holds what people search their chats for.
        "access_log_format": '%(h)s "%(m)s %(U)s" %(s)s %(B)s %(M)sms',
        # Its default path is shared by every gunicorn that the user runs.
        "control_socket_disable": True,
        "pre_fork": pre_fork,
        "post_worker_init": post_worker_init,
        "worker_exit": worker_exit,
    }


def check_models(rt: Runtime) -> None:
    """Raise `SetupError` if ENVOY_MODELS names a provider that does not exist.

    That can wake the plugins, whose threads must not be in a process that has yet to fork. So a
    child does it.
    """
    if not rt.settings.models:
        return
    fork = multiprocessing.get_context("fork")
    faults = fork.SimpleQueue()

    def check() -> None:
        try:
            with rt.app.app_context():
                rt.models.check()
        except SetupError as error:
            faults.put(str(error))

    _disconnect(rt)
    child = fork.Process(target=check)
    child.start()
    child.join()
    if not faults.empty():
        raise SetupError(faults.get())


def pre_fork(arbiter: Any, worker: Any) -> None:
    """Close the connections of a master that has loaded the app, and share its memory."""
    if rt := _runtime_of(arbiter.app.callable):
        # It reads the database, which a host's master may never have reached.
        if rt.standalone and worker.age == 1:
            _warm_up(rt)
        _disconnect(rt)
        # A worker's collector would write to every object, and so copy the pages that hold them.
        _freeze()


def post_worker_init(worker: Any) -> None:
    """Start Envoy's threads in a new worker, and have SIGTERM begin the drain."""
    rt = _runtime_of(worker.wsgi)
    if rt is None:
        log.warning("gunicorn's app does not lead to Envoy, so SIGTERM will not drain it early.")
        return
    _fit_sockets(rt, min(worker.cfg.threads, worker.cfg.worker_connections))
    rt.start()
    spawn("settle", _settle, rt)
    worker.envoy_drain = drain = _Drain(rt)

    def on_sigterm(number: int, frame: FrameType | None) -> None:
        worker.handle_exit(number, frame)
        drain.begin()

    signal.signal(signal.SIGTERM, on_sigterm)
    signal.siginterrupt(signal.SIGTERM, False)


def worker_exit(_arbiter: Any, worker: Any) -> None:
    """Keep the worker alive until its running calls have ended, whatever is stopping it."""
    if drain := getattr(worker, "envoy_drain", None):
        drain.begin()
        drain.join()


class _Drain(threading.Thread):
    """Runs beside gunicorn's wait for open connections, since it is what closes the sockets."""

    def __init__(self, rt: Runtime) -> None:
        super().__init__(target=rt.drain, name="envoy-drain", daemon=True)
        self._unbegun = threading.Lock()

    def begin(self) -> None:
        # Never blocks: a second signal can interrupt the first one's handler.
        if self._unbegun.acquire(blocking=False):
            self.start()


def _settle(rt: Runtime) -> None:
    """A provider's SDK is thousands of modules. Collecting among them would pause every stream."""
    _warm_up(rt)
    _freeze()


def _warm_up(rt: Runtime) -> None:
    """Done before the fork where it can be, so that all workers share the provider's SDK."""
    if 0 < gc.get_threshold()[0] < _OBJECTS_PER_COLLECTION:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if rt.heartbeat.role == "embedded":
        # What fails here fails again at the first message, which can say so.
        with suppress(Exception), rt.app.app_context():
            rt.check_schema()
            rt.models.warm_up()


def _freeze() -> None:
    gc.collect()
    gc.freeze()


def _disconnect(rt: Runtime) -> None:
    # A child must not inherit one: SQLite would believe that it holds its parent's locks.
    rt.store.engine.dispose()
    rt.db.engine.dispose()


def _runtime_of(app: Any) -> Runtime | None:
    """Looks through WSGI middleware, which by custom keeps what it wraps as `app`."""
    while app is not None and "envoy" not in getattr(app, "extensions", ()):
        app = getattr(app, "app", None)
    return None if app is None else app.extensions["envoy"]


def _fit_sockets(rt: Runtime, threads: int) -> None:
    """Lower the cap on sockets until they leave threads and files for pages."""
    wanted = rt.settings.max_sockets
    other_files = 2 * (rt.settings.step_threads + rt.settings.call_threads) + _IDLE_CONNECTIONS
    files = _raise_file_limit(wanted * _FILES_PER_SOCKET + other_files)
    by_files = (files - min(other_files, files // 2)) // _FILES_PER_SOCKET
    by_threads = threads - min(_PAGE_THREADS, math.ceil(threads / 4))
    fitting = min(wanted, by_threads, by_files)
    if fitting < wanted:
        log.warning(
            "With %d threads and %d open files, this worker takes %d sockets, not the %d of "
            "ENVOY_MAX_SOCKETS. Pages beyond that poll.",
            *(threads, files, fitting, wanted),
        )
        rt.hub.max_sockets = fitting
    rt.hub.fits_threads = True


def _raise_file_limit(wanted: int) -> int:
    """How many of the `wanted` files the process may have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except (ValueError, OSError):
            return soft
    return allowed
