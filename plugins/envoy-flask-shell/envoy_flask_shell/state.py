"""A chat's directory and variables, on their way between `ctx.state` and `driver.bash`.

A command wrote them, so they are only ever data: they reach the shell on its standard input,
never in a script, in arguments, or in the environment of a process outside the sandbox.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

MAX_VARIABLE_BYTES = 32_000
MAX_REPORT_BYTES = 1_000_000
MAX_DIRECTORY_BYTES = 4096
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
# Bash sets these itself, or would run part of their values as code.
NOT_KEPT = re.compile(
    r"_|__envoy_.*|BASH.*|COMP_.*|PS[0-4]|E?UID|S?RANDOM|EPOCH.*|ENV|FUNCNAME|GROUPS|HISTCMD|IFS"
    r"|LINENO|MAILCHECK|OLDPWD|OPTIND|POSIXLY_CORRECT|PPID|PROMPT_COMMAND|PWD|SECONDS|SHELLOPTS"
    r"|SHLVL|TMOUT"
)


class ShellState:
    def __init__(self, saved: dict[str, Any], home: Path) -> None:
        self._saved = saved
        self._defaults = {
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "TERM": "dumb",
        }

    @property
    def directory(self) -> str:
        return str(self._saved.get("directory", self._defaults["HOME"]))

    def go_home(self) -> None:
        self._saved.pop("directory", None)

    def driver_input(self, command: str) -> bytes:
        variables = self._defaults | _keepable(self._saved.get("variables", {}))
        fields = [command, self.directory, *map("=".join, variables.items())]
        return "".join(f"{field}\0" for field in fields).encode()

    def save(self, report: bytes, *, whole: bool) -> str | None:
        """Take over what the driver reported. Returns a note if some of it could not be kept."""
        fields = report.split(b"\0")[1:]
        if fields[-2:] != [b"", b""] or not fields[0].startswith(b"/"):
            return "The shell was replaced or killed, so its directory and variables were not kept."
        self._saved["directory"] = fields[0][:MAX_DIRECTORY_BYTES].decode(errors="replace")
        if not whole or sum(map(len, fields[1:])) > MAX_VARIABLE_BYTES:
            return (
                f"Exported variables may hold {MAX_VARIABLE_BYTES:,} bytes together, "
                "so this command's changes to them were not kept."
            )
        variables, unreadable = {}, []
        for field in fields[1:-2]:
            name, _, value = field.partition(b"=")
            try:
                variables[name.decode()] = value.decode()
            except UnicodeDecodeError:
                unreadable.append(name.decode(errors="replace"))
        self._saved["variables"] = {
            name: value
            for name, value in _keepable(variables).items()
            if value != self._defaults.get(name)
        }
        return f"Not kept, as they are not UTF-8: {', '.join(unreadable)}." if unreadable else None


def _keepable(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if NAME.fullmatch(name) and not NOT_KEPT.fullmatch(name) and "\0" not in value
    }
