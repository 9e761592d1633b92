"""The examples of docs/mounting.md, run as they are written."""

import inspect
import re

import pytest
from flask import Flask, render_template_string
from flask_babel import Babel, get_locale
from flask_login import LoginManager, UserMixin, current_user
from flask_sqlalchemy import SQLAlchemy
from jinja2 import DictLoader
from playwright.sync_api import expect

from envoy_flask import Ask, Envoy, Note, tool
from envoy_flask.blueprints.chat.embedding import envoy_panel
from tests.support.chat_page import say
from tests.support.host import MODEL
from tests.support.manual import code_blocks, manual_page
from tests.support.provider_server import Reply
from tests.support.public import open_assistant
from tests.support.servers import ROOT
from tests.support.shop import outcome

MOUNTING, AROUND, FROM_PYTHON = code_blocks("mounting", "python")
PANEL, PUBLIC_PANEL, THEME = code_blocks("mounting", "jinja")


class Host:
    """What the page takes for granted: an app with one signed-in user and one order."""

    def __init__(self, config):
        self.app = app = Flask("host", static_folder=config["ENVOY_DATA_DIR"], static_url_path="/s")
        app.config.update(config, SECRET_KEY="key", ENVOY_MODELS=MODEL, ENVOY_PLUGINS=())
        db = SQLAlchemy(app)

        class User(UserMixin, db.Model):
            id = db.Column(db.Integer, primary_key=True)
            company, roles = "north", ("support", "admin")

        class Order(db.Model):
            id = db.Column(db.Integer, primary_key=True)
            company, status = db.Column(db.Text), db.Column(db.Text)

        LoginManager(app).request_loader(lambda _: db.session.get(User, 1))
        with app.app_context():
            db.create_all()
            db.session.add_all([User(id=1), Order(id=1042, company="north", status="paid")])
            db.session.commit()
        self.order = lambda: db.session.get(Order, 1042)
        self.names = {"app": app, "db": db, "User": User, "Order": Order, "user": 1}
        exec(MOUNTING, self.names)
        self.rt = app.extensions["envoy"]


@pytest.fixture
def host(database_url, provider, tmp_path):
    provider.script(Reply(calls=[("cancel_order", {"order_id": 1042})]), Reply("It is cancelled."))
    host = Host(
        provider.env | {"SQLALCHEMY_DATABASE_URI": database_url, "ENVOY_DATA_DIR": tmp_path}
    )
    yield host
    host.rt.drain()
    host.rt.store.engine.dispose()


def test_python_example_cancels_the_order(host, capsys):
    exec(FROM_PYTHON, host.names)
    assert "".join(capsys.readouterr().out.splitlines()) == "cancel_order okIt is cancelled."
    with host.app.app_context():
        assert host.order().status == "cancelled"


def test_panel_theme_and_listener_work_together(host, serve, page, tmp_path):
    (listener,), (theme,) = code_blocks("mounting", "js"), code_blocks("mounting", "css")
    (tmp_path / "theme.css").write_text(theme)
    host.app.jinja_loader = DictLoader({"envoy/theme.html": THEME})
    html = (
        f"<!doctype html>{THEME}<h1>{{{{ order.status }}}}</h1>{PANEL}<script>{listener}</script>"
    )
    host.app.add_url_rule("/", "order", lambda: render_template_string(html, order=host.order()))

    page.goto(serve(host).removesuffix("assistant"))
    launcher, panel = page.get_by_role("button"), page.frame_locator("iframe")
    expect(launcher).to_have_css("background-color", "rgb(11, 107, 93)")
    launcher.click()
    expect(panel.locator(".send")).to_have_css("background-color", "rgb(11, 107, 93)")
    say(panel, "Cancel it")
    panel.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading")).to_have_text("cancelled")


def test_public_panel_example_renders(site):
    site.app.config["HELP_ASSISTANT_ID"] = open_assistant(site).rpartition("/")[2]
    with site.app.test_request_context():
        assert 'aria-label="Help"' in render_template_string(PUBLIC_PANEL)


def test_every_option_and_variable_is_described_and_exists():
    page = manual_page("mounting")
    first_cells = " ".join(re.findall(r"^\| ([^|]+) \|", page, re.MULTILINE))
    for function in (Envoy, envoy_panel):
        names = inspect.signature(function).parameters
        assert [name for name in names if f"`{name}`" not in first_cells] == []
    styles = "".join(path.read_text() for path in (ROOT / "envoy_flask/static").rglob("*.css"))
    assert [n for n in re.findall(r"--envoy-[\w-]+", page) if f"var({n}" not in styles] == []


def test_around_call_gives_tools_rules_and_previews_the_user_and_their_language(make_site):
    def seen(*_):
        return f"{current_user.id} {get_locale()}"

    @tool(consent=lambda ctx, args: Ask(seen()), preview=lambda ctx, args: [Note("By", seen())])
    def greet() -> str:
        """Greet."""
        return seen()

    exec(AROUND, names := {})
    site = make_site(greet, around_call=names["as_the_person"])
    Babel(site.app)
    site.users["agent"].locale = "de"
    api = site.api()
    call = outcome(api, ("greet", {}))
    assert (call["reasons"], call["preview"][0]["text"]) == (["agent de"], "agent de")
    api.decide(call["id"])
    assert api.get(f"/api/calls/{call['id']}?wait=30").json["result"] == "agent de"
