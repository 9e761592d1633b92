"""`worker`: run the steps and calls of an installation that is scaled out."""

import click
from flask.cli import ScriptInfo, pass_script_info

from envoy_flask import serving
from envoy_flask.db.tables.process import living
from envoy_flask.errors import SetupError
from envoy_flask.jobs.heartbeat import key_mismatch


@click.command("worker")
@pass_script_info
def command(script: ScriptInfo, /) -> None:
    """Run steps and calls, when ENVOY_REDIS_URL is set. SIGTERM drains."""
    rt = script.load_app().extensions["envoy"]
    if not rt.settings.redis_url:
        raise SetupError(
            "A worker needs ENVOY_REDIS_URL, set here and for the web processes. "
            "Without it they run the jobs themselves."
        )
    rt.check_schema()
    with rt.store.read() as session:
        others = living(session)
    if mismatch := key_mismatch(rt.keyring(), others):
        raise SetupError(mismatch)
    serving.check_models(rt)
    click.echo("The worker is starting. Ctrl+C or SIGTERM lets running calls finish.")
    raise click.exceptions.Exit(rt.runner.work())
