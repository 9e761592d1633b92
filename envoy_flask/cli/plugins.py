"""`plugins`: list what is installed, and what is wrong with it."""

import textwrap

import click
from flask import current_app
from flask.cli import with_appcontext

from envoy_flask.catalog import plugins
from envoy_flask.errors import SetupError
from envoy_flask.plugins.inventory import Clash
from envoy_flask.runtime import Runtime


@click.command("plugins")
@with_appcontext
def command() -> None:
    """List each plugin with its tools, toolsets and models, and any error or clash."""
    installed, clashes = _survey(current_app.extensions["envoy"])
    for each in installed:
        plugin = each.plugin
        origin = f"{plugin.distribution} {plugin.version}".strip() or "part of this application"
        click.secho(plugin.name, bold=True, nl=False)
        click.echo(f" ({origin}): {each.switch if plugin.hooks else 'not loaded'}")
        _show("tools", ", ".join(tool.name for tool in plugin.tools))
        _show("toolsets", ", ".join(toolset.key for toolset in plugin.toolsets))
        _show("models", ", ".join(each.models))
        for problem in each.problems:
            _show("problem", problem.message)
            _show("fix", problem.fix)
    for clash in clashes:
        click.echo(f"\n{clash.message}")
        if not clash.chosen:
            _show("fix", clash.fix)
    if not installed:
        click.echo("No plugin is installed, or ENVOY_PLUGINS names none of them.")


def _survey(rt: Runtime) -> tuple[list[plugins.Installed], list[Clash]]:
    try:
        rt.check_schema()
    except SetupError as error:
        # An author checks that a plugin loads before there is any database.
        click.echo(f"Operators' switches and choices are left out. {error}", err=True)
        rt.registry.wait_for()
        found = [plugins.Installed(p, plugins.Switch(), p.problems) for p in rt.registry.plugins]
        return found, rt.registry.inventory().clashes
    rt.registry.wait_for(None, rt.catalog.disabled_plugins(None))
    return plugins.installed(rt.catalog), plugins.clashes(rt.catalog)


def _show(label: str, text: str) -> None:
    if text:
        lead = f"  {label:<10}"
        lines = textwrap.wrap(text, 88, break_long_words=False, break_on_hyphens=False)
        click.echo(lead + f"\n{' ' * len(lead)}".join(lines))
