"""Pytest fixtures. Load them with `pytest_plugins = ["envoy_flask.testing.fixtures"]`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

import pytest
from flask import Flask

from envoy_flask.config import Settings
from envoy_flask.testing.harness import Harness


@pytest.fixture
def make_envoy(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[..., Harness]]:
    """`make_envoy(config={...}, tools=[...])` on a host of its own, or `make_envoy(app)`."""
    # A developer's shell may name a real Redis or database, where a test's jobs must not go.
    for name in Settings.model_fields:
        monkeypatch.delenv(f"ENVOY_{name.upper()}", raising=False)

    def make(app: Flask | None = None, **options: Any) -> Harness:
        if app is None:
            harness = Harness.in_folder(tmp_path_factory.mktemp("envoy"), **options)
        else:
            harness = Harness(app, **options)
        return made.enter_context(closing(harness))

    with ExitStack() as made:
        yield make


@pytest.fixture
def envoy(make_envoy: Callable[..., Harness]) -> Harness:
    """Envoy with every installed plugin, on a fresh database."""
    return make_envoy()
