"""Runs the examples of docs/plugins.md, and holds its tables to the code."""

import dataclasses
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from envoy_flask import ToolContext, hookspecs
from envoy_flask.chats import commands
from envoy_flask.plugins.registry import HOOKS
from envoy_flask.testing import User
from envoy_flask.testing.handles import HarnessChat
from envoy_flask.tools.declaring import Declarations
from tests.support.waiting import until

pytest_plugins = ["envoy_flask.testing.fixtures"]

PATH = Path(__file__).parents[2] / "docs/plugins.md"
PAGE = PATH.read_text(encoding="utf-8")
AGENT = User("agent", roles=["support"])


@pytest.fixture
def examples(monkeypatch):
    """The page's Python, top to bottom, as one module."""
    module = ModuleType("acme_refunds")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for block in re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL):
        exec(compile(block, str(PATH), "exec"), vars(module))
    return module


@pytest.fixture
def with_examples(make_envoy, examples):
    def make(config=None, **options):
        harness = make_envoy(config=(config or {}) | {"ENVOY_PLUGINS": "basics"}, **options)
        harness.rt.registry.add("refunds", examples)
        return harness

    return make


def first_column(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^\| `(.+?)` \|", section, re.MULTILINE)


@pytest.mark.parametrize("name", re.findall(r"^def (test_\w+)", PAGE, re.MULTILINE))
def test_example_test_passes(examples, with_examples, name):
    getattr(examples, name)(with_examples)


def test_example_tools_do_what_the_page_says(examples, with_examples):
    names = ["connect_bank", "sales_report", "Apologise", "convert", "locate"]
    tools = [getattr(examples, name) for name in names]
    envoy = with_examples({"ENVOY_REFUNDS_API_KEY": "key"}, tools=tools)
    assert envoy.problems == []

    bank = envoy.call("connect_bank", {"account": "a", "password": "hunter2"}).approve()
    assert (bank.arguments["password"], "7 characters" in bank.result) == ("••••••••", True)
    report = envoy.call("sales_report", {"days": 2})
    assert (report.result, report.model_text) == ([100, 101], '{"total": 201}')
    assert report.files[0].name == "sales.csv"
    sorry = {"account": 1, "amount": 5, "cause": "late"}
    assert "Sorry" in envoy.call("apologise", sorry, user=AGENT).result
    assert envoy.call("apologise", sorry).status == "denied"
    assert envoy.call("to_celsius", {"degrees": 212}).result == 100
    assert envoy.call("locate").approve().answer("Here").status == "ok"

    envoy.call("refund_order", {"order_id": 1042, "amount": 9}, user=AGENT).approve()
    until(lambda: "Refund $9 of order 1042" in examples.approved)


def test_missing_setting_withholds_the_example_tools(with_examples):
    envoy = with_examples({})
    assert "ENVOY_REFUNDS_API_KEY is not set" in envoy.problems[0]
    assert envoy.chat(toolset="refunds").offered == ["current_time", "calculate"]
    assert envoy.call("find_order", {"order_id": 1042}).status == "denied"


def test_every_hook_is_documented_with_its_arguments():
    parameters = {hook: inspect.signature(getattr(hookspecs, hook)).parameters for hook in HOOKS}
    assert first_column("Hooks") == [f"{h}({', '.join(p)})" for h, p in parameters.items()]


def test_every_declaration_is_documented():
    assert first_column("Declarations") == ["name", "description", *Declarations.__annotations__]


def test_every_attribute_of_the_context_is_documented():
    internal = {"stop", "report", "around", "put_question"}
    fields = {field.name for field in dataclasses.fields(ToolContext)} - internal
    assert set(first_column("The context")) == fields | {"ask", "cancelled", "progress"}


def test_example_provider_answers(with_examples):
    envoy = with_examples({"ENVOY_REFUNDS_API_KEY": "key"})
    person = envoy.person(AGENT)
    chat = commands.create(envoy.rt.chats, person, commands.NewChat(model="echo:plain"), "python")
    assert HarnessChat(envoy, chat.id, AGENT).send("Hello").reply == "Hello"
