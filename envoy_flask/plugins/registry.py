"""Finding one app's plugins, and keeping an inventory of what they offer."""

import functools
import inspect
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from types import MappingProxyType, ModuleType, SimpleNamespace

import pluggy
from flask import Flask

from envoy_flask import hookspecs
from envoy_flask.events import Event
from envoy_flask.plugins.inventory import Inventory, is_same_tool
from envoy_flask.plugins.plugin import Plugin, Problem
from envoy_flask.providers.base import Provider
from envoy_flask.tools.declaring import Tool, as_tool
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.toolsets import Toolset, ToolsetError, resolve

HOST = "host"
HOOKS = tuple(name for name in vars(hookspecs) if name.startswith("envoy_"))
_PATIENCE_SECONDS = 1.0
_THREAD = "envoy-plugin"


@dataclass(frozen=True)
class _Asking:
    thread: threading.Thread
    since: float = field(default_factory=time.monotonic)
    has_providers: threading.Event = field(default_factory=threading.Event)


class Registry:
    """Plugins are imported at once, but asked for their tools only at first use in a process.

    That lets a plugin start threads from those hooks, which would not survive a fork. Each is asked
    on a thread of its own, so that a slow one holds up only those who need a name it may bring.
    """

    def __init__(
        self,
        app: Flask,
        tools: Iterable[Tool | type[Tool]] = (),
        toolsets: Iterable[Toolset] = (),
        providers: Iterable[Provider] = (),
        installed: bool | Collection[str] = True,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        self._app = app
        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        self._plugins: list[Plugin] = []
        self._inventories: dict[object, Inventory] = {}
        self._stale: set[Plugin] = set()
        self._started: set[tuple[int, Plugin]] = set()
        self._askings: dict[tuple[int, Plugin], _Asking] = {}
        # By process: a lock that another thread held during a fork would stay locked for ever.
        self._locks: dict[int, threading.RLock] = {}

        self._load_installed(installed)
        # Raise errors in the host's own code, since its developer can fix them.
        tools, toolsets, providers = list(map(as_tool, tools)), list(toolsets), list(providers)
        if tools or toolsets or providers or on_event:
            hooks = SimpleNamespace(
                envoy_tools=hookspecs.hookimpl(lambda: tools),
                envoy_toolsets=hookspecs.hookimpl(lambda: toolsets),
                envoy_providers=hookspecs.hookimpl(lambda: providers),
            )
            if on_event:
                hooks.envoy_event = hookspecs.hookimpl(lambda event: on_event(event))
            self.add(HOST, hooks)

    @property
    def plugins(self) -> list[Plugin]:
        self._refresh()
        return list(self._plugins)

    @property
    def known(self) -> list[Plugin]:
        """As they last answered. Unlike `plugins`, it wakes none that is switched off."""
        return list(self._plugins)

    def inventory(
        self,
        disabled: Collection[str] = frozenset(),
        choices: Mapping[str, str] = MappingProxyType({}),
    ) -> Inventory:
        """What is on offer without the `disabled` plugins. `choices` settles clashes by name."""
        key = frozenset(disabled), frozenset(choices.items())
        self._refresh(disabled)
        with self._lock():
            if key not in self._inventories:
                enabled = [plugin for plugin in self._plugins if plugin.name not in disabled]
                self._inventories[key] = Inventory(enabled, choices)
            return self._inventories[key]

    def announce(self, event: Event, disabled: Collection[str] = frozenset()) -> None:
        """Tell each plugin of an event. Never raises."""
        self._notify("envoy_event", disabled, event=event)

    def forget(self, user_id: str) -> list[str]:
        """Have each plugin forget a person, even one that is turned off. Names those that fail."""
        return [
            plugin.name
            for plugin in self._plugins
            if not plugin.notify("envoy_forget", (), user_id=user_id)
        ]

    def wait_for(
        self, names: Collection[str] | None = None, disabled: Collection[str] = frozenset()
    ) -> None:
        """Let plugins finish discovering these tools and toolsets, or all. Holds no lock."""
        self._await_names(names, disabled)
        self._notify("envoy_wait", disabled, names=names)
        self._await_names(names, disabled)

    def _await_names(self, names: Collection[str] | None, disabled: Collection[str]) -> None:
        while slow := self._refresh(disabled):
            known = self.inventory(disabled)
            if names is not None and all(n in known.tools or n in known.toolsets for n in names):
                return
            slow[0].thread.join(_PATIENCE_SECONDS)

    def add(self, name: str, module: object) -> None:
        """Register a module of hooks that has no entry point."""
        self._register(Plugin(self._app, self._manager, name), lambda: module)

    def _notify(self, hook: str, disabled: Collection[str], **offered: object) -> None:
        # pluggy lists them from the last to be called to the first.
        for impl in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            for plugin in self._plugins:
                if plugin.hooks.get(hook) is impl and plugin.name not in disabled:
                    plugin.notify(hook, disabled, **offered)

    def _load_installed(self, installed: bool | Collection[str]) -> None:
        points = [
            point
            for point in entry_points(group=hookspecs.PROJECT)
            if (installed if isinstance(installed, bool) else point.name in installed)
        ]
        claims = Counter([HOST, *(point.name for point in points)])
        for point in sorted(points, key=lambda point: point.name):
            origin = (point.dist.name, point.dist.version) if point.dist else ("", "")
            load = point.load if claims[point.name] == 1 else functools.partial(_refuse, point)
            self._register(Plugin(self._app, self._manager, point.name, *origin), load)

    def _register(self, plugin: Plugin, load: Callable[[], object]) -> None:
        # pluggy leaves a plugin out of a call only if it is hashable and has the hook by name.
        module = ModuleType(plugin.name)
        try:
            members = inspect.getmembers(load(), callable)
            vars(module).update(member for member in members if not member[0].startswith("__"))
            plugin.hooks = self._hooks_of(plugin.name, module)
            vars(module).update({hook: impl.function for hook, impl in plugin.hooks.items()})
        except (Exception, SystemExit) as error:
            if self._manager.is_registered(module):
                self._manager.unregister(module)
            plugin.record("loading", [plugin.problem_from(error, "Loading the plugin")])
        plugin.configure()
        self._plugins = [*self._plugins, plugin]

    def _hooks_of(self, name: str, module: object) -> dict[str, pluggy.HookImpl]:
        try:
            self._manager.register(module, name)
        except pluggy.PluginValidationError as error:
            raise DeclarationError(
                f"A hook is declared wrongly: {' '.join(str(error).split())}.",
                "Take only arguments that the hook's specification has.",
            ) from None
        hooks = {
            caller.name: impl
            for caller in self._manager.get_hookcallers(module) or ()
            for impl in caller.get_hookimpls()
            if impl.plugin is module
        }
        for hook, impl in hooks.items():
            if hook not in HOOKS and not impl.optionalhook:
                raise DeclarationError(f"There is no hook {hook}.", f"Use: {', '.join(HOOKS)}.")
            if inspect.iscoroutinefunction(impl.function):
                raise DeclarationError(f"The hook {hook} is async.", "Make it a plain function.")
        for hook in HOOKS:
            if hasattr(module, hook) and hook not in hooks:
                raise DeclarationError(
                    f"{hook} is not marked as a hook.", "Put @hookimpl above it."
                )
        if not hooks:
            raise DeclarationError(
                "The plugin has no hooks.",
                "Point its entry point at the module that defines envoy_tools.",
            )
        return hooks

    def _lock(self) -> threading.RLock:
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _refresh(self, disabled: Collection[str] = ()) -> list[_Asking]:
        """Reload the stale plugins. Returns those that are still loading after a short wait."""
        pid = os.getpid()
        with self._lock():
            for plugin in self._plugins:
                is_due = plugin in self._stale or (pid, plugin) not in self._started
                if is_due and (pid, plugin) not in self._askings:
                    self._begin_asking(pid, plugin)
            askings = [
                asking
                for (of, plugin), asking in self._askings.items()
                if of == pid and plugin.name not in disabled
            ]
        if threading.current_thread().name == _THREAD:
            return []
        for asking in askings:
            asking.has_providers.wait()
            asking.thread.join(asking.since + _PATIENCE_SECONDS - time.monotonic())
        return [asking for asking in askings if asking.thread.is_alive()]

    def _begin_asking(self, pid: int, plugin: Plugin) -> None:
        thread = threading.Thread(target=self._ask, args=(pid, plugin), name=_THREAD, daemon=True)
        thread.start()
        self._askings[pid, plugin] = _Asking(thread)

    def _ask(self, pid: int, plugin: Plugin) -> None:
        with self._lock():
            asking, is_first = self._askings[pid, plugin], (pid, plugin) not in self._started
            self._started.add((pid, plugin))
            # Clear it first, so that a change during the reload is not lost.
            self._stale.discard(plugin)
        try:
            if is_first:
                plugin.collect_providers()
                with self._lock():
                    self._inventories.clear()
            asking.has_providers.set()
            plugin.collect_tools(changed=functools.partial(self._stale.add, plugin))
        finally:
            asking.has_providers.set()
            with self._lock():
                del self._askings[pid, plugin]
                _link_toolsets(self._plugins, is_whole=not self._askings)
                self._inventories.clear()


def _refuse(point: EntryPoint) -> object:
    raise DeclarationError(
        f"The plugin name {point.name!r} is claimed twice, so this plugin is not loaded.",
        "Uninstall one of the two, or rename its entry point.",
    )


def _link_toolsets(plugins: list[Plugin], *, is_whole: bool) -> None:
    """Add the tools that only a plugin's toolsets list, and report names that match nothing."""
    known: dict[str, list[Tool]] = {}
    for plugin in plugins:
        for tool in plugin.declared:
            known.setdefault(tool.name, []).append(tool)
    problems: dict[Plugin, list[Problem]] = {plugin: [] for plugin in plugins}
    for plugin in plugins:
        tools = {tool.name: tool for tool in plugin.declared}
        for item in (item for toolset in plugin.toolsets for item in toolset.tools):
            if isinstance(item, str) or any(
                is_same_tool(item, t) for t in known.get(item.name, ())
            ):
                continue
            try:
                if item.name in tools:
                    raise DeclarationError(
                        f"Two different tools are named {item.name!r}.", "Rename one."
                    )
                tools[item.name] = as_tool(item)
                known.setdefault(item.name, []).append(tools[item.name])
            except (Exception, SystemExit) as error:
                problems[plugin].append(plugin.problem_from(error, "envoy_toolsets"))
        plugin.tools = tuple(tools.values())
    if not is_whole:
        return

    toolsets = {toolset.key: toolset for plugin in plugins for toolset in plugin.toolsets}
    for plugin in plugins:
        found = problems[plugin]
        lookup = (toolsets | {toolset.key: toolset for toolset in plugin.toolsets}).get
        for toolset in plugin.toolsets:
            fix = "Correct the toolset, or install the plugin that it relies on."
            try:
                resolve(toolset.key, lookup)
            except ToolsetError as error:
                found.append(Problem(str(error), fix))
            found += [
                Problem(f"Toolset {toolset.key!r} lists {name!r}, which no plugin has.", fix)
                for name in toolset.tool_names
                if name not in known
            ]
        plugin.record("toolsets", dict.fromkeys(found))
