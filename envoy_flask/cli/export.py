"""`export`: write an owner's prompts, toolsets, rules and assistants as TOML."""

from typing import BinaryIO

import click

from envoy_flask.catalog.configuration import load_configuration
from envoy_flask.catalog.exchange import to_toml
from envoy_flask.cli import pass_runtime
from envoy_flask.cli.owners import chosen_owner, owner_option
from envoy_flask.runtime import Runtime


@click.command("export")
@click.argument("file", type=click.File("wb", lazy=True, atomic=True), default="-")
@owner_option
@pass_runtime
def command(rt: Runtime, file: BinaryIO, owner: str | None) -> None:
    """Write the prompts, toolsets, rules and assistants to FILE, or else print them."""
    text = to_toml(load_configuration(rt.catalog, chosen_owner(rt, owner)))
    file.write(text.encode())
