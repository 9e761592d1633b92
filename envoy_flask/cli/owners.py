"""The `--owner` option of the commands that work on one owner's catalog."""

import click

from envoy_flask.catalog.plugins import known_owners
from envoy_flask.errors import BadInput
from envoy_flask.person import SHARED_OWNER
from envoy_flask.runtime import Runtime

owner_option = click.option("--owner", help="The tenant, in a host that has several.")


def chosen_owner(rt: Runtime, given: str | None) -> str:
    if rt.host.owner is None:
        if given not in (None, SHARED_OWNER):
            raise BadInput("Everyone shares one owner here. Leave --owner out.")
        return SHARED_OWNER
    known = known_owners(rt.catalog)
    if not given:
        examples = f", such as {', '.join(sorted(known)[:5])}" if known else ""
        raise BadInput(f"This application has several owners. Name one with --owner{examples}.")
    if given not in known and not rt.people.of(given):
        click.echo(f"Note: Envoy has not met the owner {given!r} before.", err=True)
    return given
