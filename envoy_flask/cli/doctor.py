"""`doctor`: check the installation, and name the fix for each fault."""

from collections.abc import Iterator
from functools import partial

import click
from flask import current_app
from flask.cli import with_appcontext

from envoy_flask.cli import describe_outage
from envoy_flask.db.store import OUTAGES
from envoy_flask.errors import SetupError
from envoy_flask.operations import checks
from envoy_flask.operations.findings import Finding, failure
from envoy_flask.operations.model_check import check_model
from envoy_flask.runtime import Runtime
from envoy_flask.standalone.sign_on_check import check_sign_on

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command("doctor")
@click.option(
    "--model", metavar="ID", help="Make one small real turn with it, which may cost money."
)
@with_appcontext
def command(model: str | None) -> None:
    """Check the installation. Exits with 1 if something fails; a warning does not."""
    rt = current_app.extensions["envoy"]
    if not _passes(rt, checks.FOUNDATIONS):
        raise click.ClickException("The other checks have to wait until that is fixed.")
    trial = [("model", partial(check_model, model_id=model))] if model else []
    if not _passes(rt, [*checks.CHECKS, ("sign-on", check_sign_on), *trial]):
        raise click.exceptions.Exit(1)


def _passes(rt: Runtime, group: list[tuple[str, checks.Check]]) -> bool:
    levels = set()
    for subject, check in group:
        for finding in _findings(rt, check):
            level = click.style(f"{finding.level:4}", fg=_COLOURS[finding.level])
            click.echo(f"{level}  {subject:9}  {finding.text}")
            levels.add(finding.level)
    return "FAIL" not in levels


def _findings(rt: Runtime, check: checks.Check) -> Iterator[Finding]:
    try:
        yield from check(rt)
    except SetupError as error:
        yield failure(str(error))
    except OUTAGES as error:
        yield failure(describe_outage(error))
