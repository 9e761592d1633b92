"""Giving up on rules that never answer. Their thread cannot be ended, but the chat can go on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from envoy_flask.errors import Missing
from envoy_flask.turns.change import Superseded

RULE_SECONDS = 60.0


@contextmanager
def watching_rules(give_up: Callable[[str], None]) -> Iterator[None]:
    """Should the block take too long, `give_up` is called on another thread, with the reason."""

    def too_slow() -> None:
        with suppress(Superseded, Missing):
            give_up(f"The application's rules did not answer within {RULE_SECONDS:g} seconds.")

    timer = threading.Timer(RULE_SECONDS, too_slow)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
