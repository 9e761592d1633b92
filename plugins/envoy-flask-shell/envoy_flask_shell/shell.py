"""The `shell` tool: one command in, one true outcome out."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from flask import Flask
from pydantic import AfterValidator, Field

from envoy_flask import Tool, ToolContext, ToolError, Uncertain, tool
from envoy_flask_shell import folders, process
from envoy_flask_shell.process import Clipped, Ended
from envoy_flask_shell.sandbox import Sandbox
from envoy_flask_shell.settings import WORKSPACE, ShellSettings
from envoy_flask_shell.state import MAX_REPORT_BYTES, ShellState

DRIVER = files(__package__).joinpath("driver.bash").read_text()
BASH = ("/usr/bin/env", "bash", "--noprofile", "--norc", "-c", DRIVER, "bash")
# Envoy's own timeout cannot kill a command, so ours must come first.
GRACE_SECONDS = 30


def _without_nul(command: str) -> str:
    if "\0" in command:
        raise ValueError("a command cannot contain a NUL character")
    return command


Command = Annotated[
    str,
    Field(min_length=1, max_length=100_000, description="Bash, on one line or several."),
    AfterValidator(_without_nul),
]


def shell_tool(app: Flask, settings: ShellSettings, sandbox: Sandbox) -> Tool:
    @tool(
        permit=lambda ctx: not settings.roles.isdisjoint(ctx.roles),
        consent="always",
        serial=lambda ctx, args: ctx.chat_id,
        returns="untrusted" if settings.untrusted else None,
        timeout=settings.timeout_seconds + GRACE_SECONDS,
    )
    def shell(ctx: ToolContext, command: Command) -> dict[str, Any]:
        """Run a bash command, and get its exit code and its output (stdout and stderr together).

        The current directory, exported variables and files under $HOME last from one command to
        the next. Functions, aliases, background processes and files in /tmp do not. There is no
        terminal and no input, and there may be no network. Long output loses its middle.
        """
        fault = sandbox.fault()
        if fault and not settings.unsandboxed:
            raise ToolError(
                f"The command did not run, as there is no sandbox. {fault} "
                "To do without one, an operator can set ENVOY_SHELL_UNSANDBOXED=1."
            )
        if ctx.cancelled:
            raise ToolError("The command was stopped before it started.")
        name = ctx.chat_id if ctx.keeps_state else ctx.call_id
        folder = folders.of_chat(app, settings, ctx.owner, name)
        try:
            return run_in(folder, ctx, command, is_sandboxed=not fault)
        finally:
            if not ctx.keeps_state:
                folders.remove(folder)

    def run_in(folder: Path, ctx: ToolContext, command: str, is_sandboxed: bool) -> dict[str, Any]:
        try:
            folders.create(folder)
            launcher = sandbox.launcher(folder) if is_sandboxed else []
        except OSError as error:
            raise ToolError(
                f"The command did not run, as its folder could not be prepared ({error.strerror}). "
                "An operator should check ENVOY_SHELL_FOLDER."
            ) from None

        state = ShellState(ctx.state, home=WORKSPACE if is_sandboxed else folder)
        output, report = Clipped(settings.max_output_bytes), Clipped(MAX_REPORT_BYTES)
        ended = process.run(
            ctx,
            [*launcher, *BASH],
            folder=folder,
            given=state.driver_input(command),
            output=output,
            report=report,
            seconds=settings.timeout_seconds,
        )
        _check_started(report, output, state)
        _check_finished(ended, output, settings)
        return _result(ended, output, report, state)

    return shell


def _check_started(report: Clipped, output: Clipped, state: ShellState) -> None:
    if report.kept.startswith(b"lost\0"):
        # Whoever approved `rm *` meant it for that directory, and for no other.
        lost = state.directory
        state.go_home()
        raise ToolError(
            f"The command did not run, as the directory {lost} is gone. "
            f"The shell is now in {state.directory}."
        )
    if not report.kept.startswith(b"started\0"):
        raise ToolError(f"The command did not run, as the shell did not start. {output.text}")


def _check_finished(ended: Ended, output: Clipped, settings: ShellSettings) -> None:
    if ended.exit_code >= 0:
        return
    cause = {
        "timeout": f"was killed at its limit of {settings.timeout_seconds:g} seconds",
        "stop": "was stopped",
        None: f"was ended by signal {-ended.exit_code}",
    }[ended.interruption]
    printed = f"Its output until then:\n{output.text}" if output.text else "It printed nothing."
    raise Uncertain(
        f"The command {cause}, and may have partly run. "
        f"The shell's directory and variables are as before it. {printed}"
    )


def _result(ended: Ended, output: Clipped, report: Clipped, state: ShellState) -> dict[str, Any]:
    note = state.save(report.kept, whole=not report.left_out)
    result = {"exit_code": ended.exit_code, "output": output.text, "directory": state.directory}
    if note:
        result["note"] = note
    if ended.exit_code:
        error = f"The command ran and exited with code {ended.exit_code}. Nothing was undone."
        return {"error": error, "type": "exit_code", **result}
    return result
