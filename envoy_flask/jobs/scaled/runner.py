"""The runner that sends jobs through Celery.

The task only offers its job to the worker's own threads and returns, so pools, shares, leases and
draining are those of the embedded runner. A message that is lost, late or delivered twice does no
harm: each worker's sweep offers whatever is still queued.
"""

import logging
import queue
import threading
from dataclasses import astuple
from typing import Any

from celery import Celery

from envoy_flask.jobs.job import Job
from envoy_flask.jobs.runner import Runner, spawn
from envoy_flask.jobs.scaled.installation import TIMEOUT_SECONDS, Installation, for_celery

log = logging.getLogger(__name__)

TASK = "envoy_flask.offer"
_BACKLOG = 1000


class CeleryRunner(Runner):
    def __init__(self, installation: Installation, celery: Any, *parts: Any) -> None:
        super().__init__(*parts)
        self._installation = installation
        self._outbox: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._sender: threading.Thread | None = None
        self.celery = own_celery(installation.url) if celery is None else celery
        self._owns_celery = celery is None

        def offer(*fields: Any) -> None:
            self.offer(Job(*fields))

        self.celery.task(offer, name=TASK, shared=False, ignore_result=True)

    def start(self) -> None:
        super().start()
        self._sender = spawn("dispatch", self._send_forever)

    def dispatch(self, job: Job) -> bool:
        # A worker with a free thread runs its follow-up jobs itself, without the broker.
        if self.offer(job):
            return True
        if self._sender and self._outbox.qsize() < _BACKLOG:
            self._outbox.put(job)
        return False

    @property
    def takes_jobs(self) -> bool:
        return self.heartbeat.role == "worker" and super().takes_jobs

    def drain(self) -> None:
        super().drain()
        self._outbox.put(None)
        if self._sender:
            self._sender.join(TIMEOUT_SECONDS)

    def work(self) -> int:
        """Be a worker until a signal ends it. Returns the exit status."""
        options: dict[str, Any] = {}
        if self._owns_celery:
            self._name_the_queue()
            # Its one task returns at once, so it needs no pool, and has nothing to tell others.
            options = {"pool": "solo", "quiet": True}
            options |= {f"without_{each}": True for each in ("gossip", "mingle", "heartbeat")}
        worker = self.celery.Worker(**options)
        worker.start()
        return int(worker.exitcode or 0)

    def _name_the_queue(self) -> None:
        self.celery.conf.task_default_queue = self._installation.name()

    def _send_forever(self) -> None:
        is_failing = False
        while job := self._outbox.get():
            try:
                if self._owns_celery:
                    self._name_the_queue()
                self.celery.send_task(TASK, astuple(job), retry=False, ignore_result=True)
                is_failing = False
            except Exception as error:
                if not is_failing:
                    log.warning("Jobs wait for a worker's sweep, as Celery failed: %s", error)
                is_failing = True


def own_celery(url: str) -> Celery:
    celery = Celery("envoy_flask", set_as_current=False)
    url = for_celery(url)
    celery.conf.update(
        # These two, unlike broker_url, do not yield to a CELERY_BROKER_URL meant for the host.
        broker_read_url=url,
        broker_write_url=url,
        broker_transport_options={
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "max_retries": 0,
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=0,
        worker_redirect_stdouts=False,
    )
    return celery
