"""`ledger head`, `ledger verify` and `ledger restart`."""

import click

from envoy_flask.audit import seal_check
from envoy_flask.cli import pass_runtime
from envoy_flask.db.seal import chain
from envoy_flask.runtime import Runtime

_RECORDS = {
    "removed": "Entries removed by retention",
    "forgotten": "Entries anonymised by forget",
    "late": "Entries sealed over an hour after they were written",
    "rekeyed": "Changes of the secret key",
}


@click.group("ledger")
def command() -> None:
    """Check that nobody has tampered with the ledger."""


@command.command("head")
@pass_runtime
def print_head(rt: Runtime) -> None:
    """Seal what is new, and print one line to keep away from the database."""
    click.echo(chain.bring_up_to_date(rt.store).head)


@command.command("verify")
@click.option("--head", help="A line from `ledger head`, which the seal must still contain.")
@pass_runtime
def verify(rt: Runtime, head: str | None) -> None:
    """Seal what is new and check every entry. Exits 1 with the first bad one."""
    check = seal_check.verify(rt.store, head)
    if check.faults:
        raise click.ClickException(f"{check.first_fault} Faults in all: {check.faults:,}.")
    click.echo(f"The ledger matches its seal, which speaks from {check.since:%Y-%m-%d %H:%M} UTC.")
    click.echo(f"Entries sealed: {check.links.get('sealed', 0) + check.links.get('late', 0):,}.")
    for kind, label in _RECORDS.items():
        if kind in check.links:
            click.echo(f"{label}: {check.links[kind]:,}.")
    if head is None:
        click.echo("Only --head can show that the newest entries were not cut off.")


@command.command("restart")
@click.confirmation_option(prompt="Discard the seal, with all that it shows, and begin a new one?")
@pass_runtime
def restart(rt: Runtime) -> None:
    """Seal the ledger afresh as it stands, after a lost key or once tampering is dealt with."""
    with rt.store.without_deadline(), rt.store.write() as session:
        chain.begin(session)
    click.echo("The seal speaks from now. Earlier heads no longer match it.")
