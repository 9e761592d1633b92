"""The standalone app: a host that brings its own accounts and mounts the extension.

Each function imports what it needs, so that `envoy-flask --help` does not load the whole product.
"""

import logging
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from flask import Flask
from flask.cli import ScriptInfo
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from envoy_flask import cli
from envoy_flask.errors import SetupError

if TYPE_CHECKING:
    from flask_sqlalchemy import SQLAlchemy

log = logging.getLogger(__name__)

_GUNICORN_GIVES_UP = 4
"""The exit status of a worker that gunicorn does not replace."""


def create_app(config: Mapping[str, Any] | None = None) -> Flask:
    """`config` is Flask's; an `ENVOY_` key in it wins over the environment."""
    from flask_migrate import Migrate

    from envoy_flask.blueprints import failures
    from envoy_flask.config import Settings
    from envoy_flask.db import postgres, schema
    from envoy_flask.extension import Envoy
    from envoy_flask.standalone import accounts, pages, sessions, sign_on, storage

    config = config or {}
    settings = Settings.load(config)
    sign_on.check_settings(settings)
    _set_up_logging()
    folder = storage.data_folder(settings)
    app = Flask("envoy_flask.standalone", instance_path=str(folder), static_folder=None)
    app.config.update(sessions.COOKIE_CONFIG | storage.database_config(settings, folder))
    app.config.update(config, ENVOY_DATA_DIR=str(folder))
    app.secret_key = settings.secret_key or app.secret_key or storage.generated_key(folder)
    app.config["SECRET_KEY_FALLBACKS"] = list(settings.old_secret_keys)
    app.session_interface = sessions.Cookies()
    if count := settings.trusted_proxies:
        # Each proxy adds to the list of addresses, but replaces the other headers.
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=count, x_proto=1, x_host=1, x_prefix=1)  # type: ignore[method-assign]

    db = _connect(app)
    Migrate(app, db, directory=str(schema.MIGRATIONS))
    Envoy(
        app,
        db,
        current_user=lambda: sessions.current_account(
            rt.store, passwords_are_on=settings.password_sign_in
        ),
        load_user=lambda name: sign_on.unless_lapsed(settings, accounts.find(rt.store, name)),
        users=lambda _owner: accounts.everyone(rt.store),
        roles=accounts.roles_of,
        sign_in_url="/sign-in",
    )
    rt = app.extensions["envoy"]
    rt.standalone = True
    postgres.prepare_engine(rt.db.engine)
    app.register_blueprint(pages.build_blueprint(has_provider=bool(settings.oidc_issuer)))
    app.register_error_handler(HTTPException, failures.respond)
    return app


def create_app_or_exit() -> Flask:
    """For a WSGI server: a bad setting or an old schema ends the process with one line."""
    try:
        app = create_app()
        _announce(app)
    except SetupError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_GUNICORN_GIVES_UP)
    return app


def main() -> None:
    """The `envoy-flask` program: Envoy's commands, run on the standalone app."""
    standalone = ScriptInfo(create_app=create_app, set_debug_flag=False)
    cli.commands.main(prog_name="envoy-flask", obj=standalone)


def _announce(app: Flask) -> None:
    from envoy_flask import serving
    from envoy_flask.db.store import OUTAGES
    from envoy_flask.standalone import first_admin

    rt = app.extensions["envoy"]
    try:
        rt.check_schema()
        serving.check_models(rt)
        if invitation := first_admin.invitation(rt, server_url=""):
            print(invitation, file=sys.stderr)
    except OUTAGES:
        log.warning("The database cannot be reached. Pages will say so until it is back.")


def _connect(app: Flask) -> "SQLAlchemy":
    from flask_sqlalchemy import SQLAlchemy

    try:
        return SQLAlchemy(app)
    except ImportError:
        raise SetupError(
            "ENVOY_DATABASE_URL needs a driver. Run: pip install 'envoy-flask[postgres]'"
        ) from None


def _set_up_logging() -> None:
    # Libraries stay at WARNING: below it, some log whole requests.
    logging.basicConfig(
        format="[%(asctime)s] [%(process)d] [%(levelname)s] %(name)s: %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S %z",
    )
    logging.getLogger("envoy_flask").setLevel(logging.INFO)
