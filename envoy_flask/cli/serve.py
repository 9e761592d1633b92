"""`serve`: upgrade the database, then run the app under gunicorn."""

import socket
from ipaddress import ip_address
from typing import Any

import click
from flask import Flask
from flask.cli import ScriptInfo, pass_script_info
from gunicorn.app.base import BaseApplication

from envoy_flask import serving
from envoy_flask.db import schema
from envoy_flask.errors import SetupError
from envoy_flask.standalone import first_admin


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, envvar="PORT", type=click.IntRange(0, 65535), show_default=True
)
@click.option("--workers", default=1, type=click.IntRange(1), show_default=True)
@click.option("--threads", type=click.IntRange(1), help="In each worker. Fewer mean fewer sockets.")
@click.option("--access-log", is_flag=True, help="Log each request.")
@pass_script_info
def command(
    script: ScriptInfo, /, host: str, port: int, workers: int, threads: int | None, access_log: bool
) -> None:
    """Upgrade the database, then serve under gunicorn."""
    app = script.load_app()
    rt = app.extensions["envoy"]
    schema.upgrade(rt.store)
    serving.check_models(rt)
    listener = _listen(host, port)
    url = _url_of(listener)
    click.echo(f"Envoy is at {rt.settings.public_url or url + rt.url_prefix}/")
    if not ip_address(listener.getsockname()[0]).is_loopback and not rt.settings.trusted_proxies:
        click.echo(
            "Put a proxy such as nginx in front of it: without one, clients that send a request "
            "slowly can hold every thread."
        )
    if rt.standalone and (invitation := first_admin.invitation(rt, url)):
        click.echo(invitation)
    options = serving.options(rt.settings) | {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "preload_app": True,
        "accesslog": "-" if access_log else None,
    }
    _Gunicorn(app, options | ({"threads": threads} if threads else {})).run()


def _listen(host: str, port: int) -> socket.socket:
    """Bound here, so that a port in use is one line and no link is printed for it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise SetupError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another with --host, --port or PORT."
        ) from None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, Any]) -> None:
        self._app = app
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:  # An older gunicorn lacks some.
                self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app
