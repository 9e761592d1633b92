"""Finding the programs that some tests need."""

import os
import shutil

import pytest

from scripts.services import free_port

__all__ = ["absent", "free_port", "need"]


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
