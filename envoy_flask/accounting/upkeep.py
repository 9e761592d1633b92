"""Accounting's background work."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime


def run(rt: "Runtime") -> None:
    """Called every few seconds in each process."""
