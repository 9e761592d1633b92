"""The hooks that a plugin may implement. Each takes only those arguments that it wants."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import pluggy
from flask import Flask
from pydantic import BaseModel

from envoy_flask.events import Event
from envoy_flask.providers.base import Provider
from envoy_flask.tools.declaring import Tool
from envoy_flask.tools.toolsets import Toolset

PROJECT = "envoy_flask"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def envoy_settings(app: Flask) -> type[BaseModel] | None:
    """The model of the plugin's settings. Each field is read from `ENVOY_<PLUGIN>_<FIELD>`."""


@hookspec
def envoy_tools(
    app: Flask, settings: Any, changed: Callable[[], None]
) -> Iterable[Tool | type[Tool]] | None:
    """The plugin's tools. Asked at first use in each process, and again after `changed()`."""


@hookspec
def envoy_toolsets(
    app: Flask, settings: Any, changed: Callable[[], None]
) -> Iterable[Toolset] | None:
    """The plugin's toolsets. Asked whenever `envoy_tools` is."""


@hookspec
def envoy_wait(app: Flask, settings: Any, names: Collection[str] | None) -> None:
    """Block, for a bounded time, until these tools and toolsets are discovered. None means all."""


@hookspec
def envoy_providers(app: Flask, settings: Any) -> Iterable[Provider] | None:
    """Sources of models. Asked at first use in each process."""


@hookspec
def envoy_problems(app: Flask, settings: Any) -> Iterable[str] | None:
    """What is wrong right now, for the plugins page and `doctor`."""


@hookspec
def envoy_event(app: Flask, settings: Any, event: Event) -> None:
    """Observe what happens. What this raises is logged and changes nothing."""


@hookspec
def envoy_forget(app: Flask, settings: Any, user_id: str) -> None:
    """Delete what the plugin keeps of a person. If this raises, `forget` says so."""
