"""`plugins`: list what is installed, and what is wrong with it."""

import textwrap

import click

from envoy_flask.catalog import plugins
from envoy_flask.cli import pass_runtime
from envoy_flask.runtime import Runtime


@click.command("plugins")
@pass_runtime
def command(rt: Runtime) -> None:
    """List each plugin with its tools, toolsets and models, and any error or clash."""
    rt.registry.wait_for(None, rt.catalog.disabled_plugins(None))
    installed = plugins.installed(rt)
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
    for clash in plugins.clashes(rt):
        click.echo(f"\n{clash.message}")
        if not clash.chosen:
            _show("fix", clash.fix)
    if not installed:
        click.echo("No plugin is installed, or ENVOY_PLUGINS names none of them.")


def _show(label: str, text: str) -> None:
    if text:
        lead = f"  {label:<10}"
        lines = textwrap.wrap(text, 88, break_long_words=False, break_on_hyphens=False)
        click.echo(lead + f"\n{' ' * len(lead)}".join(lines))
