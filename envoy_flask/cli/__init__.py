"""The command line: `envoy-flask`, and in a host `flask envoy`.

Each module here gives both its `command`, or its list of `COMMANDS`. A new command needs a line
in `SUMMARIES`, from which `--help` is written without loading the rest of the product.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import click
from flask import current_app
from flask.cli import with_appcontext

from envoy_flask.errors import Refusal, SetupError

if TYPE_CHECKING:
    from envoy_flask.runtime import Runtime

P = ParamSpec("P")
T = TypeVar("T")

SUMMARIES = {
    "doctor": "Check the installation.",
    "eval": "Replay the cases of an assistant, or all.",
    "export": "Write the catalog to a file.",
    "forget": "Erase a user's chats.",
    "import": "Apply a file such as `export` writes: all of it, or none.",
    "ledger": "Check that nobody has tampered with the ledger.",
    "new-plugin": "Write a plugin package, with tests, into a new folder.",
    "pause": "Let no write or send start, for any owner, until `resume`.",
    "plugins": "List each plugin with its tools, toolsets and models.",
    "reseal": "Encrypt stored secrets under the current secret key.",
    "resume": "End the pause that `pause` began.",
    "serve": "Upgrade the database, then serve under gunicorn.",
    "tokens": "Make API tokens.",
    "upgrade": "Create or update Envoy's tables.",
    "users": "Manage the standalone app's users.",
    "worker": "Run steps and calls, when ENVOY_REDIS_URL is set.",
}


class _Commands(click.Group):
    """Imports the commands when asked, so that a web process never does."""

    @functools.cached_property
    def _found(self) -> dict[str, click.Command]:
        names = [found.name for found in pkgutil.iter_modules(__path__)]
        modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
        lists = (getattr(module, "COMMANDS", None) or [module.command] for module in modules)
        return {command.name: command for commands in lists for command in commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._found)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._found.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from envoy_flask.db.store import OUTAGES

        try:
            return super().invoke(ctx)
        except (SetupError, Refusal) as error:
            raise click.ClickException(str(error)) from None
        except OUTAGES as error:
            raise click.ClickException(describe_outage(error)) from None


@click.group("envoy", cls=_Commands)
@click.version_option(package_name="envoy-flask", prog_name="envoy-flask")
def commands() -> None:
    """Run and look after Envoy."""


def pass_runtime(function: Callable[Concatenate["Runtime", P], T]) -> Callable[P, T]:
    """Run a command in an app context on a current schema, with `rt` as its first argument."""

    @functools.wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        rt: Runtime = current_app.extensions["envoy"]
        rt.check_schema()
        return function(rt, *args, **kwargs)

    in_context: Callable[P, T] = with_appcontext(run)
    return in_context


def describe_outage(error: Exception) -> str:
    cause = str(getattr(error, "orig", error)).partition("\n")[0]
    return f"The database cannot be reached ({cause}). Start it, or correct its URL."
