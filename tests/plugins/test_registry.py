import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from flask import Flask, current_app
from pydantic import BaseModel, Field, SecretStr

from envoy_flask import Tool, Toolset, hookimpl, tool
from envoy_flask.plugins.registry import Registry
from envoy_flask.tools.context import Unconfigured
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.toolsets import resolve


def named(name):
    return tool(lambda: None, name=name)


def registry_of(config=None, **plugins):
    """Each plugin is a dict of hooks: a function, or else the value that the hook returns."""
    app = Flask("host")
    app.config.update(config or {})
    registry = Registry(app, installed=False)
    for name, hooks in plugins.items():
        marked = {
            f"envoy_{hook}": hookimpl(given if callable(given) else (lambda *, given=given: given))
            for hook, given in hooks.items()
        }
        registry.add(name, SimpleNamespace(**marked))
    return registry


def problems(registry):
    return " ".join(str(problem) for plugin in registry.plugins for problem in plugin.problems)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a distribution out as pip would."""
    modules = []

    def install(module, source, name=None):
        header = "from envoy_flask import *\n"
        (tmp_path / f"{module}.py").write_text(header + textwrap.dedent(source))
        info = tmp_path / f"{module}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[envoy_flask]\n{name or module} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


GOOD = "@hookimpl\ndef envoy_tools(app): return [tool(lambda: 1, name=app.name)]"


def test_installed_plugins_are_found_through_entry_points(install):
    install("acme_good", GOOD)
    registry = Registry(Flask("one"), installed={"acme_good", "basics"})
    plugin = registry.inventory().plugin_of("one")
    assert (plugin.name, plugin.distribution, plugin.version) == ("acme_good", "acme_good", "1.2")
    assert registry.inventory().plugin_of("calculate").distribution == "envoy-flask"
    assert list(Registry(Flask("two"), installed={"acme_good"}).inventory().tools) == ["two"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import acme_absent", "Install the package that provides 'acme_absent'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("def (", "SyntaxError"),
        ("@tool(name='a.b')\ndef f(): ...", "ASCII letters"),
        ("", "no hooks"),
        ("def envoy_tools(): ...", "Put @hookimpl above it"),
        ("@hookimpl\ndef envoy_tool(): ...", "no hook envoy_tool."),
        ("@hookimpl\ndef envoy_tools(request): ...", "request"),
        ("@hookimpl\nasync def envoy_event(event): ...", "plain function"),
        ("@hookimpl\ndef envoy_tools(): 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef envoy_tools(): return tool(lambda: 1, name='a')", "Return a list"),
        ("@hookimpl\ndef envoy_tools(): return [print]", "@tool"),
        ("@hookimpl\ndef envoy_toolsets(): return ['a']", "not a toolset"),
        ("@hookimpl\ndef envoy_toolsets(): return [Toolset('a', include=['a'])]", "a → a"),
        ("@hookimpl\ndef envoy_toolsets(): return [Toolset('a', tools=['gone'])]", "'gone'"),
        ("@hookimpl\ndef envoy_providers(): return ['a']", "not a provider"),
        ("@hookimpl\ndef envoy_settings(): return {}", "Pydantic model"),
        ("@hookimpl\ndef envoy_problems(): 1 / 0", "ZeroDivisionError"),
    ],
)
def test_broken_plugin_is_reported_and_stops_nothing(install, source, words):
    install("acme_broken", source)
    install("acme_good", GOOD)
    registry = Registry(Flask("host"), installed={"acme_broken", "acme_good"})
    assert list(registry.inventory().tools) == ["host"]
    (problem,) = registry.plugins[0].problems
    assert problem.fix
    assert words in str(problem)


def test_two_plugins_of_one_name_both_stay_out(install):
    install("acme_one", GOOD, name="acme")
    install("acme_two", GOOD, name="acme")
    registry = Registry(Flask("host"), installed={"acme"})
    assert not registry.inventory().tools
    assert "claimed twice" in problems(registry)


def test_hosts_own_tools_form_a_plugin():
    class Ping(Tool):
        def run(self): ...

    toolsets = [Toolset("own", tools=[Ping, Ping(), named("unlisted")])]
    registry = Registry(Flask("host"), [Ping], toolsets, installed=False)
    inventory = registry.inventory()
    assert resolve("own", inventory.toolsets.get) == list(inventory.tools) == ["ping", "unlisted"]
    assert inventory.plugin_of("unlisted").name == "host"
    assert not problems(registry)


def test_mistake_in_the_hosts_tools_is_raised():
    with pytest.raises(DeclarationError, match="@tool"):
        Registry(Flask("host"), tools=[print], installed=False)


@pytest.fixture
def rivals():
    def plugin(key):
        search = named("search")
        toolsets = [
            Toolset(key, tools=[search], include=["common"]),
            Toolset(f"{key}-by-name", tools=["search"]),
            Toolset("common", tools=[named(f"{key}_own")]),
        ]
        return {"tools": [search], "toolsets": toolsets}

    return registry_of(crm=plugin("crm"), wiki=plugin("wiki"))


def test_clashing_name_belongs_to_nobody(rivals):
    inventory = rivals.inventory()
    assert "search" not in inventory.tools
    assert "common" not in inventory.toolsets
    assert "'crm' and 'wiki' each register the tool 'search'" in inventory.clashes[0].message
    assert "search" not in rivals.inventory(choices={"search": "uninstalled"}).tools


def test_toolset_never_gets_another_plugins_namesake(rivals):
    inventory = rivals.inventory(choices={"search": "wiki", "common": "wiki"})
    assert inventory.plugin_of("search").name == inventory.clashes[0].chosen == "wiki"
    assert resolve("wiki", inventory.toolsets.get) == ["search", "wiki_own"]
    assert resolve("crm", inventory.toolsets.get) == []
    assert resolve("crm-by-name", inventory.toolsets.get) == []


def test_disabling_a_plugin_ends_its_clashes(rivals):
    inventory = rivals.inventory(disabled={"wiki"})
    assert (inventory.plugin_of("search").name, inventory.clashes) == ("crm", [])


def test_borrowed_tool_goes_when_its_plugin_is_disabled():
    search = named("search")
    registry = registry_of(
        borrower={"toolsets": [Toolset("mine", tools=[search])]}, lender={"tools": [search]}
    )
    assert registry.inventory().plugin_of("search").name == "lender"
    assert not registry.inventory(disabled={"lender"}).tools


def test_one_plugin_cannot_give_a_name_twice():
    registry = registry_of(crm={"tools": [named("a"), named("a"), named("b")]})
    assert list(registry.inventory().tools) == ["b"]
    assert "more than once" in problems(registry)


def test_tools_are_asked_for_at_first_use_and_after_a_change_or_a_fork(monkeypatch):
    asked = []

    def tools(changed):
        asked.append(changed)
        return [named(f"v{len(asked)}")]

    registry = registry_of(late={"tools": tools})
    assert not asked
    assert registry.inventory() is registry.inventory()
    assert list(registry.inventory().tools) == ["v1"]
    asked[0]()
    assert list(registry.inventory().tools) == ["v2"]
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert list(registry.inventory().tools) == ["v3"]


def test_waiting_for_a_late_plugin_blocks_nobody_else():
    found, callbacks = [], []

    def tools(changed):
        callbacks.append(changed)
        return found

    def wait(names):
        with ThreadPoolExecutor() as pool:
            assert not pool.submit(registry.inventory).result(timeout=30).tools
        found.extend(map(named, names))
        callbacks[0]()

    registry = registry_of(late={"tools": tools, "wait": wait})
    registry.wait_for(["search"])
    assert list(registry.inventory().tools) == ["search"]


def test_problems_are_asked_live():
    down = ["The server is down."]
    registry = registry_of(mcp={"problems": down})
    assert problems(registry) == "The server is down."
    down.clear()
    assert problems(registry) == ""


def test_observer_that_raises_keeps_nobody_from_hearing():
    heard = []
    registry = registry_of(
        a={"event": lambda: sys.exit()},
        b={"event": lambda event: heard.append((event, current_app.name))},
    )
    registry.announce("first")
    registry.announce("second", disabled={"b"})
    assert heard == [("first", "host")]


class Settings(BaseModel):
    api_key: SecretStr = Field(min_length=8)
    retries: int = 3
    regions: list[str] | None = None
    limits: dict[str, int] = {}


def configured(config):
    hooks = {"settings": lambda: Settings, "tools": [named("search")]}
    return registry_of(config, **{"my-crm": hooks})


def test_settings_come_from_the_config_then_the_environment(monkeypatch):
    environment = {"API_KEY": "from-env", "RETRIES": "5", "REGIONS": "eu, us", "LIMITS": '{"a": 1}'}
    for name, value in environment.items():
        monkeypatch.setenv(f"ENVOY_MY_CRM_{name}", value)
    assert configured({"ENVOY_MY_CRM_RETRIES": 0}).plugins[0].settings == Settings(
        api_key="from-env", retries=0, regions=["eu", "us"], limits={"a": 1}
    )


@pytest.mark.parametrize(("value", "words"), [("", "is not set"), ("hunter2", "is not valid")])
def test_missing_setting_is_named_and_withholds_the_tools(value, words, caplog):
    registry = configured({"ENVOY_MY_CRM_API_KEY": value})
    assert f"ENVOY_MY_CRM_API_KEY {words}" in problems(registry)
    assert "hunter2" not in problems(registry) + caplog.text
    assert isinstance(registry.plugins[0].settings, Unconfigured)


def test_hooks_run_in_pluggys_order_and_inside_its_wrappers():
    heard = []

    def listener(name, **options):
        return SimpleNamespace(envoy_event=hookimpl(lambda event: heard.append(name), **options))

    @hookimpl(wrapper=True)
    def envoy_tools():
        answers = yield
        return [[each for each in tools if each.name != "hidden"] for tools in answers]

    @hookimpl(wrapper=True)
    def envoy_event():
        heard.append("wrapper")
        return (yield)

    registry = registry_of(shop={"tools": [named("shown"), named("hidden")]})
    registry.add("first", listener("first", tryfirst=True))
    registry.add(
        "aliased", SimpleNamespace(hear=listener("aliased", specname="envoy_event").envoy_event)
    )
    registry.add("last", listener("last", trylast=True))
    registry.add("filter", SimpleNamespace(envoy_tools=envoy_tools, envoy_event=envoy_event))
    assert list(registry.inventory().tools) == ["shown"]
    registry.announce(object(), disabled={"filter"})
    assert heard == ["first", "aliased", "last"]
    registry.announce(object(), disabled={"first", "aliased"})
    assert heard[3:] == ["wrapper", "last"]
