"""Bringing a change to the calls that wait, without holding up whoever made it.

Thousands may wait. The change already binds each at its claim, so nothing can slip past meanwhile.
"""

from collections.abc import Callable, Sequence

from envoy_flask.calls.services import CallServices
from envoy_flask.db.tables.base import new_id
from envoy_flask.jobs.job import Job

AT_ONCE = 50


def work_through(
    services: CallServices, call_ids: Sequence[str], work: Callable[[Sequence[str]], None]
) -> None:
    """The first calls are done when this returns, and the rest follow."""
    work(call_ids[:AT_ONCE])
    if rest := call_ids[AT_ONCE:]:
        in_background(services, lambda: work(rest))


def in_background(services: CallServices, work: Callable[[], None]) -> None:
    """A command has no threads, and a busy server may have none free. Those do it themselves."""
    if not services.offer(Job("backlog", new_id(), ""), lambda _: work()):
        work()
