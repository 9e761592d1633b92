"""An order desk for two companies, with Envoy mounted under /assistant."""

import os
import secrets
from pathlib import Path

from flask import Flask, Response
from flask_login import current_user
from flask_migrate import Migrate
from flask_wtf import CSRFProtect

from envoy_flask import Envoy

from . import pages, sample, tickets, tools
from .demo_model import DemoModel
from .models import User, db, load_user

envoy = Envoy(
    url_prefix="/assistant",
    sign_in_url="/sign-in",
    sign_out_url="/sign-out",
    home_url="/",
    current_user=lambda: current_user,
    load_user=load_user,
    roles=lambda user: user.roles,
    owner=lambda user: user.company,
    users=lambda company: db.session.scalars(db.select(User).filter_by(company=company)),
    tools=tools.TOOLS,
    toolsets=[tools.TOOLSET],
    providers=[DemoModel()],
)


def create_app() -> Flask:
    folder = Path(os.environ.get("ENVOY_DATA_DIR") or "instance").resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    app = Flask(__name__)
    app.config.update(
        SECRET_KEY=_secret_key(folder / "orderdesk.key"),
        SQLALCHEMY_DATABASE_URI=f"sqlite:///{folder / 'orderdesk.db'}",
        SESSION_COOKIE_NAME="orderdesk",
        SESSION_COOKIE_SAMESITE="Lax",
        # A page stays usable for as long as its session, and not only for an hour.
        WTF_CSRF_TIME_LIMIT=None,
        DESK_TOOLSET=os.environ.get("DESK_TOOLSET", tools.TOOLSET.key),
    )
    db.init_app(app)
    Migrate(app, db, directory=str(Path(app.root_path, "migrations")))
    CSRFProtect(app)
    pages.logins.init_app(app)
    app.register_blueprint(pages.bp)
    app.register_blueprint(tickets.blueprint(envoy))
    app.after_request(_add_policy)
    app.cli.add_command(sample.init)
    envoy.init_app(app, db)
    return app


def _secret_key(path: Path) -> str:
    if not path.exists():
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(48))
    return path.read_text()


def _add_policy(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
    return response
