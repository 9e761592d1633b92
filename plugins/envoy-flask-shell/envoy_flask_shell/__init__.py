"""A sandboxed shell for each chat: the toolset `shell`, with the tool `shell(command)`."""

from typing import Any

from flask import Flask

from envoy_flask import Tool, Toolset, hookimpl
from envoy_flask_shell import folders
from envoy_flask_shell.sandbox import Sandbox
from envoy_flask_shell.settings import ShellSettings
from envoy_flask_shell.shell import shell_tool


@hookimpl
def envoy_settings() -> type[ShellSettings]:
    return ShellSettings


@hookimpl
def envoy_tools(app: Flask, settings: ShellSettings) -> list[Tool]:
    return [shell_tool(app, settings, _sandbox(app, settings))]


@hookimpl
def envoy_toolsets(settings: ShellSettings) -> list[Toolset]:
    description = (
        "You can run shell commands. A person approves each one, so keep them short and easy to "
        f"read. Each must end within {settings.timeout_seconds:g} seconds."
    )
    return [Toolset("shell", description=description, tools=["shell"])]


@hookimpl
def envoy_problems(app: Flask, settings: ShellSettings) -> list[str]:
    fault = _sandbox(app, settings).fault()
    if fault is None:
        return []
    if settings.unsandboxed:
        return [f"Commands run without a sandbox, and can read Envoy's secrets. {fault}"]
    return [f"The shell refuses every command. {fault}"]


@hookimpl
def envoy_event(app: Flask, settings: ShellSettings, event: Any) -> None:
    if event.type == "chat.deleted":
        folders.remove(folders.of_chat(app, settings, event.owner, event.chat_id))


def _sandbox(app: Flask, settings: ShellSettings) -> Sandbox:
    sandbox: Sandbox = app.extensions.setdefault("envoy_shell", Sandbox(app, settings))
    return sandbox
