"""One plugin: asking its hooks, and keeping what it gave and what went wrong."""

import logging
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from flask import Flask
from pluggy import HookImpl, PluginManager
from pydantic import BaseModel

from envoy_flask.plugins.settings import read_settings
from envoy_flask.providers.base import Provider
from envoy_flask.text import head_and_tail, storable
from envoy_flask.tools.context import Unconfigured
from envoy_flask.tools.declaring import Tool, as_tool
from envoy_flask.tools.errors import DeclarationError, log_fault
from envoy_flask.tools.masking import redact, secrets_of
from envoy_flask.tools.toolsets import Toolset

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Problem:
    message: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.message} {self.fix}".strip()


class Plugin:
    """Nothing that a plugin's hooks raise gets past this class: it becomes a `Problem`."""

    def __init__(
        self,
        app: Flask,
        manager: PluginManager,
        name: str,
        distribution: str = "",
        version: str = "",
    ) -> None:
        self.name = name
        self.distribution = distribution
        self.version = version
        self.hooks: Mapping[str, HookImpl] = {}
        self.settings: Any = None
        self.tools: tuple[Tool, ...] = ()
        self.toolsets: tuple[Toolset, ...] = ()
        self.providers: tuple[Provider, ...] = ()
        self.declared: tuple[Tool, ...] = ()
        """What `envoy_tools` listed, with a name once for each person that it is listed for.

        `tools` has each name once, and adds those found only in the plugin's toolsets.
        """
        self._app = app
        self._manager = manager
        self._problems: dict[str, list[Problem]] = {}

    @property
    def problems(self) -> list[Problem]:
        """What went wrong while loading, then what the plugin says is wrong now."""
        live: list[Problem] = []
        try:
            live += [Problem(self._safe(str(text))) for text in self._listed("envoy_problems")]
        except (Exception, SystemExit) as error:
            live.append(self.problem_from(error, "envoy_problems"))
        return [problem for found in list(self._problems.values()) for problem in found] + live

    def record(self, source: str, problems: Iterable[Problem]) -> None:
        """Replace the problems that were known from `source`."""
        before, self._problems[source] = self._problems.get(source, []), list(problems)
        for problem in self._problems[source]:
            if problem not in before:
                log.warning("Plugin %r: %s", self.name, problem)

    def problem_from(self, error: BaseException, doing: str) -> Problem:
        if isinstance(error, DeclarationError):
            return Problem(error.message, error.fix)
        reference = log_fault(f"Plugin {self.name}: {doing}", error, secrets_of(self.settings))
        fix = f"Correct or uninstall the plugin. The log has the traceback (reference {reference})."
        if isinstance(error, ModuleNotFoundError):
            fix = f"Install the package that provides {error.name!r}, and restart."
        cause = self._safe(f"{type(error).__name__}: {error}").rstrip(". ")
        return Problem(f"{doing} failed with {cause}.", fix)

    def configure(self) -> None:
        try:
            model = next(iter(self._ask("envoy_settings")), None)
            if model is None:
                return
            if not (isinstance(model, type) and issubclass(model, BaseModel)):
                raise DeclarationError(
                    "envoy_settings did not return a Pydantic model.",
                    "Return the class itself, not an instance.",
                )
            self.settings = read_settings(self.name, model, self._app.config)
        except (Exception, SystemExit) as error:
            self.settings = Unconfigured({})
            self.record("settings", [self.problem_from(error, "envoy_settings")])
            return
        if isinstance(self.settings, Unconfigured):
            fix = "Set it in the app's config or the environment, and restart."
            faults = self.settings.faults.items()
            self.record(
                "settings",
                [Problem(f"{name} {why}, so the tools are withheld.", fix) for name, why in faults],
            )

    def collect_tools(self, changed: Callable[[], None]) -> None:
        self.declared = self._collect("envoy_tools", as_tool, "name", changed=changed)
        self.toolsets = self._collect("envoy_toolsets", _as_toolset, "key", changed=changed)

    def collect_providers(self) -> None:
        self.providers = self._collect("envoy_providers", _as_provider, "key")

    def notify(self, hook: str, disabled: Collection[str], **offered: Any) -> bool:
        """Call a hook that gives no answer. False if it raised."""
        try:
            self._ask(hook, disabled, **offered)
        except (Exception, SystemExit) as error:
            log_fault(f"Plugin {self.name}: {hook}", error, secrets_of(self.settings))
            return False
        return True

    def _collect(
        self, hook: str, convert: Callable[[Any], T], named_by: str, **offered: object
    ) -> tuple[T, ...]:
        """The valid items that a hook returns. An invalid one is reported and skipped."""
        problems: list[Problem] = []
        by_name: dict[tuple[str, Hashable], list[T]] = {}
        try:
            listed = {id(item): item for item in self._listed(hook, **offered)}
        except (Exception, SystemExit) as error:
            listed = {}
            problems.append(self.problem_from(error, hook))
        for item in listed.values():
            try:
                made = convert(item)
                person = made.safeguards.listed_for if isinstance(made, Tool) else None
                by_name.setdefault((getattr(made, named_by), person), []).append(made)
            except (Exception, SystemExit) as error:
                problems.append(self.problem_from(error, hook))
        problems += [
            Problem(f"{hook} gives {name!r} more than once, so none is used.", "Rename one.")
            for (name, _), items in by_name.items()
            if len(items) > 1
        ]
        self.record(hook, problems)
        return tuple(items[0] for items in by_name.values() if len(items) == 1)

    def _listed(self, hook: str, **offered: Any) -> list[Any]:
        answers = self._ask(hook, **offered)
        if any(isinstance(one, str | Mapping) or not isinstance(one, Iterable) for one in answers):
            raise DeclarationError(f"{hook} did not return a list.", "Return a list.")
        return [item for answer in answers for item in answer]

    def _ask(self, hook: str, disabled: Collection[str] = (), **offered: Any) -> Any:
        """Call this plugin's hook, inside all wrappers. Each plugin has its own settings."""
        own = self.hooks.get(hook)
        unset = isinstance(self.settings, Unconfigured)
        if own is None or _wraps(own) or (unset and "settings" in own.argnames):
            return []
        others = [
            impl.plugin
            for impl in getattr(self._manager.hook, hook).get_hookimpls()
            if impl is not own and (impl.plugin_name in disabled or not _wraps(impl))
        ]
        caller = self._manager.subset_hook_caller(hook, others)
        # A context of its own, so that the hook's database session is not the caller's.
        with self._app.app_context():
            return caller(app=self._app, settings=self.settings, **offered)

    def _safe(self, text: str) -> str:
        return head_and_tail(storable(redact(text, secrets_of(self.settings))), 1000)

    def __repr__(self) -> str:
        return f"<Plugin {self.name}>"


def _wraps(impl: HookImpl) -> bool:
    return impl.wrapper or impl.hookwrapper


def _as_toolset(item: object) -> Toolset:
    if not isinstance(item, Toolset):
        raise DeclarationError(f"{item!r} is not a toolset.", "Return Toolset(key, tools=[...]).")
    return item


def _as_provider(item: object) -> Provider:
    if not isinstance(item, Provider):
        raise DeclarationError(f"{item!r} is not a provider.", "Return an instance of Provider.")
    key = getattr(item, "key", None)
    if not (isinstance(key, str) and key) or ":" in key:
        raise DeclarationError(
            f"Provider {type(item).__name__} has the key {key!r}.",
            "Set its `key` to a name without a colon.",
        )
    return item
