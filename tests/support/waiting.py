"""Waiting on a condition."""

import time


def until(condition, what="the condition", timeout=30):
    """The first truthy value of `condition()`. `what` may be a function, asked on failure."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
