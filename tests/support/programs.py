"""Finding the programs that some tests need."""

import os
import shutil
import socket

import pytest


def absent(reason):
    """Skip the test. In CI, where everything is installed first, fail it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def need(*names, how):
    """The path of the first of `names` that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    return absent(f"{names[0]} is not installed. {how}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
