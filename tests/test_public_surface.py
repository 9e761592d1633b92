"""What programs may rely on. `public_surface.txt` may gain lines, and must never lose one.

To write it again: python -m tests.test_public_surface
"""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import re
from functools import cache
from pathlib import Path

import click

from envoy_flask import Envoy, hookspecs
from envoy_flask.cli import commands
from envoy_flask.config import Settings
from envoy_flask.db import schema
from envoy_flask.handle import ChatHandle
from envoy_flask.jobs.scaled.runner import TASK
from envoy_flask.testing import Harness
from envoy_flask.tools.declaring import Declarations

ROOT = Path(__file__).parent.parent
PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ["envoy_flask", "envoy_flask.events", "envoy_flask.providers", "envoy_flask.testing"]
TEMPLATES = ROOT / "envoy_flask/templates"
NAMED_IN_DEPLOYMENTS = [
    "envoy_flask.app:create_app_or_exit",
    "envoy_flask.gunicorn_config",
    "envoy_flask.serving:post_worker_init",
    "envoy_flask.serving:pre_fork",
    "envoy_flask.serving:worker_exit",
]
METHODS = {
    Envoy: [
        "init_app",
        "start_chat",
        "chat",
        "approvals",
        "decide",
        "forget",
        "call",
        "trigger",
        "revoke_tokens",
    ],
    ChatHandle: ["send", "retry", "stop", "events", "wait"],
    Harness: ["call", "chat"],
}


def exported():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield module.__name__, name, getattr(module, name)


@cache
def code_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    return " ".join(re.findall(r"(?s)```.*?```|`.*?`", manual))


@cache
def documented():
    """Every word that the manual sets as code."""
    return set(re.findall(r"\w+", code_in_the_manual()))


def parameters(label, function):
    for name in inspect.signature(function).parameters:
        if name != "self":
            yield f"{label}({name})"


def command_lines(group, path="envoy-flask"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield f"{path} {name}"
        yield from (f"{path} {name} {option}" for param in command.params for option in param.opts)
        if isinstance(command, click.Group):
            yield from command_lines(command, f"{path} {name}")


def surface():
    for module, name, value in exported():
        yield f"{module}.{name}"
        if dataclasses.is_dataclass(value):
            # A field that the manual does not name is Envoy's own.
            fields = {field.name for field in dataclasses.fields(value)} & documented()
            yield from (f"{module}.{name}.{field}" for field in fields)
    yield from parameters("Envoy", Envoy)
    for cls, names in METHODS.items():
        for name in names:
            yield f"{cls.__name__}.{name}"
            yield from parameters(f"{cls.__name__}.{name}", getattr(cls, name))
    yield from (f"tool({name})" for name in Declarations.__annotations__)
    for name, hook in vars(hookspecs).items():
        if name.startswith("envoy_"):
            yield from parameters(f"hook {name}", hook)
    yield from (f"ENVOY_{name.upper()}" for name in Settings.model_fields)
    yield from command_lines(commands)
    yield from filter(pkgutil.resolve_name, NAMED_IN_DEPLOYMENTS)
    yield f"celery task {TASK}"
    # As with fields, a template or a table that the manual does not name is Envoy's own.
    templates = (path.relative_to(TEMPLATES).as_posix() for path in TEMPLATES.rglob("*.html"))
    yield from (f"template {name}" for name in templates if name in code_in_the_manual())
    tables = {*schema.metadata().tables, schema.VERSION_TABLE}
    yield from (f"table {name}" for name in tables & documented())


def test_surface_is_the_pinned_one():
    assert sorted(surface()) == PINNED.read_text().splitlines()


def test_every_exported_name_is_in_the_manual():
    assert [name for _, name, _ in exported() if name not in documented()] == []


def test_bundled_plugins_and_examples_import_only_public_names():
    public = {(module, name) for module, name, _ in exported()}
    sources = [*ROOT.glob("plugins/*/envoy_flask_*/**/*.py"), *ROOT.glob("examples/*/*.py")]
    used = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source.read_text()))):
        if isinstance(node, ast.ImportFrom):
            used.update((node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            used.update((alias.name, "*") for alias in node.names)
    ours = {(module, name) for module, name in used if module.split(".")[0] == "envoy_flask"}
    assert ("envoy_flask", "hookimpl") in ours
    assert ours - public == set()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(surface())))
