"""`upgrade`: bring the database's schema up to date."""

import click
from flask import current_app
from flask.cli import with_appcontext

from envoy_flask.db import schema


@click.command("upgrade")
@with_appcontext
def command() -> None:
    """Create or update Envoy's tables. Safe to repeat, and to start twice at once."""
    schema.upgrade(current_app.extensions["envoy"].store)
    click.echo("The database is up to date.")
