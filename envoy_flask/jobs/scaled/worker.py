"""Starting and draining Envoy's threads in a Celery worker, whichever pool that has."""

import threading
from collections.abc import Callable
from typing import Any

from billiard.process import current_process
from celery import Celery, signals
from celery.concurrency import prefork

from envoy_flask.jobs.heartbeat import Heartbeat


class WorkerSignals:
    """Celery holds signal receivers weakly, so the runtime keeps a reference to this."""

    def __init__(
        self,
        celery: Celery,
        task: str,
        heartbeat: Heartbeat,
        start: Callable[[], None],
        drain: Callable[[], None],
    ) -> None:
        self._celery, self._task, self._heartbeat = celery, task, heartbeat
        self._start_threads, self._drain_threads = start, drain
        # A spawned (not forked) pool process does not receive its parent's setup signal.
        self._is_wanted = True
        self._drain: threading.Thread | None = None
        signals.celeryd_after_setup.connect(self._on_setup)
        signals.worker_process_init.connect(self._on_pool_process)
        signals.worker_shutting_down.connect(self._begin_drain)
        signals.worker_process_shutdown.connect(self._finish_drain)
        signals.worker_shutdown.connect(self._finish_drain)

    def _on_setup(self, instance: Any, **_: object) -> None:
        self._is_wanted = instance.app is self._celery and self._consumes_the_task()
        # A parent that is about to fork must not start threads.
        if self._is_wanted and not issubclass(instance.pool_cls, prefork.TaskPool):
            self._begin_work()

    def _consumes_the_task(self) -> bool:
        """A worker that the host keeps for other queues is left alone."""
        amqp = self._celery.amqp
        return amqp.router.route({}, self._task)["queue"].name in amqp.queues.consume_from

    def _on_pool_process(self, **_: object) -> None:
        # The solo pool sends this signal too, from the main process and before its setup.
        if self._is_wanted and current_process().name != "MainProcess":
            self._begin_work()

    def _begin_work(self) -> None:
        self._heartbeat.role = "worker"
        self._start_threads()

    def _begin_drain(self, **_: object) -> None:
        """Called in a signal handler, so it waits for nothing."""
        if self._heartbeat.role == "worker" and self._drain is None:
            self._drain = threading.Thread(target=self._drain_threads, name="envoy-drain")
            self._drain.start()

    def _finish_drain(self, **_: object) -> None:
        self._begin_drain()
        if self._drain:
            self._drain.join()
