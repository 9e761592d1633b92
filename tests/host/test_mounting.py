"""Envoy as a guest: what it leaves alone in a host, and what a host may change in it."""

import pytest
from flask import Flask, flash, get_flashed_messages, render_template_string, request, session
from flask_sqlalchemy import SQLAlchemy
from flask_wtf import CSRFProtect
from jinja2 import DictLoader
from werkzeug.middleware.proxy_fix import ProxyFix

from envoy_flask import Envoy, SetupError
from tests.support.catalog import find
from tests.support.host import CSRF, MODEL, User

ADMIN = User("admin", "north", {"admin"})
PEOPLE = {
    "current_user": lambda: ADMIN,
    "load_user": lambda user_id: ADMIN,
    "roles": lambda user: user.roles,
}


@pytest.fixture
def make_host(database_url, provider):
    """A host with routes and an error handler of its own, and no Envoy yet."""
    apps = []

    def make(**config):
        app = Flask("host")
        app.config.update(provider.env, SECRET_KEY="key", SQLALCHEMY_DATABASE_URI=database_url)
        app.config.update({"ENVOY_PLUGINS": (), "ENVOY_MODELS": MODEL} | config)
        SQLAlchemy(app)

        @app.route("/echo", methods=["GET", "POST"])
        def echo():
            return {"size": len(request.get_data()), "by": request.headers.get("Authorization")}

        app.add_url_rule("/page", "page", lambda: render_template_string("{{ envoy is defined }}"))
        app.add_url_rule("/broken", "broken", lambda: 1 / 0)
        app.add_url_rule("/flash", "flash", lambda: flash("The host's") or "")
        app.add_url_rule("/flashed", "flashed", lambda: {"flashed": get_flashed_messages()})
        app.add_url_rule("/session", "session", lambda: dict(session))
        app.register_error_handler(404, lambda error: ("The host's own 404", 404))
        apps.append(app)
        return app

    yield make
    for app in apps:
        if rt := app.extensions.get("envoy"):
            rt.drain()
            rt.store.engine.dispose()


def with_token(app):
    client = app.test_client()
    with client.session_transaction() as cookie:
        cookie["envoy_csrf"] = CSRF
    return client


@pytest.mark.parametrize("prefix", ["", "/assistant"])
def test_hosts_own_routes_answer_exactly_as_without_envoy(make_host, prefix):
    def answers(app):
        client = app.test_client()
        responses = [
            client.get("/page"),
            client.get("/broken"),
            client.get("/nowhere"),
            client.put("/echo", json={}),
            client.get("/echo", headers={"Authorization": "Bearer the-hosts-own"}),
            client.post("/echo", data=b"x" * 3 * 2**20, headers={"Origin": "https://a.example"}),
        ]
        return [(one.status, sorted(one.headers), one.text) for one in responses]

    mounted = make_host()
    Envoy(mounted, url_prefix=prefix, **PEOPLE)
    assert mounted.test_client().get(f"{prefix}/").status_code == 200
    assert answers(mounted) == answers(make_host())


def test_one_template_global_and_only_prefixed_names_are_added(make_host):
    plain, mounted = make_host(), make_host()
    Envoy(mounted, **PEOPLE)
    ours, theirs = mounted.jinja_env, plain.jinja_env
    assert ours.globals.keys() - theirs.globals.keys() == {"envoy_panel"}
    assert (ours.filters.keys(), ours.tests.keys()) == (theirs.filters.keys(), theirs.tests.keys())
    assert {name.partition("/")[0] for name in ours.list_templates()} == {"envoy"}
    endpoints = mounted.view_functions.keys() - plain.view_functions.keys()
    assert {name.partition(".")[0] for name in endpoints} == {"envoy"}
    assert mounted.config == plain.config


def test_hosts_session_keeps_its_own_keys_and_flashes(make_host):
    app = make_host(SESSION_COOKIE_NAME="shop")
    Envoy(app, url_prefix="/assistant", **PEOPLE)
    client = with_token(app)
    client.get("/flash")
    assert "The host" not in client.get("/assistant/").text
    saved = client.post("/assistant/settings", data={"csrf_token": CSRF, "opened": "{}"})
    assert saved.status_code in (302, 303)
    assert saved.headers["Set-Cookie"].startswith("shop=")
    assert client.get("/flashed").json == {"flashed": ["The host's"]}
    assert all(key.startswith("envoy_") for key in client.get("/session").json)


@pytest.mark.parametrize("flask_wtf", ["off", "before", "after"])
def test_each_checks_its_own_csrf_token(make_host, flask_wtf):
    app = make_host()
    if flask_wtf == "before":
        CSRFProtect(app)
    Envoy(app, url_prefix="/assistant", **PEOPLE)
    if flask_wtf == "after":
        CSRFProtect(app)
    client, token = with_token(app), {"csrf_token": CSRF}

    assert client.post("/assistant/").status_code == 403
    assert client.post("/assistant/", data=token).status_code == 303
    assert client.post("/echo", data=token).status_code == (200 if flask_wtf == "off" else 400)


def test_one_envoy_serves_two_apps_with_their_own_options(make_host):
    envoy = Envoy(**PEOPLE)
    first, second = make_host(ENVOY_MODELS="anthropic:claude-other"), make_host()
    envoy.init_app(first, url_prefix="one/", tools=[find])
    envoy.init_app(second, url_prefix="/two")

    assert first.test_client().get("/one/api/rules/find").status_code == 200
    assert second.test_client().get("/two/api/rules/find").status_code == 404
    assert second.test_client().get("/one/").text == "The host's own 404"
    for app, model in [(first, "anthropic:claude-other"), (second, MODEL)]:
        with app.app_context():
            chat = envoy.start_chat(ADMIN)
            chat.send("Hello")
            events = chat.events(timeout=30)
            assert {event.model for event in events if event.type == "step_start"} == {model}


def test_mistakes_in_mounting_name_their_fix(make_host):
    with pytest.raises(SetupError, match=r"db\.init_app"):
        Envoy(Flask("bare"))
    with pytest.raises(SetupError, match="load_user"):
        Envoy(make_host(), current_user=lambda: ADMIN)
    with pytest.raises(TypeError, match="no option role"):
        Envoy().init_app(make_host(), role=None)
    Envoy(app := make_host())
    assert "current_user=" in app.test_client().get("/").text
    with pytest.raises(SetupError, match="already"):
        Envoy(app)


def test_links_follow_a_proxys_prefix_too(make_host):
    app = make_host()
    app.wsgi_app = ProxyFix(app.wsgi_app, x_prefix=1)
    Envoy(app, url_prefix="/assistant", **PEOPLE)
    page = app.test_client().get("/assistant/panel?read_only", headers={"X-Forwarded-Prefix": "/a"})
    assert 'action="/a/assistant/panel?read_only"' in page.text
    assert 'src="/a/assistant/envoy-static/' in page.text


def test_host_overrides_any_template_even_those_that_a_socket_pushes(site):
    env = site.app.jinja_env
    names = [name for name in env.list_templates() if name.startswith("envoy/")]
    site.app.jinja_loader = DictLoader({name: f"The host's {name}" for name in names})
    chat_id, agent = site.api().ask()["id"], site.signed_in()

    assert [env.get_template(name).render() for name in names] == [f"The host's {n}" for n in names]
    assert agent.get(f"/chats/{chat_id}").text == "The host's envoy/chat/show.html"
    frame = agent.get(f"/chats/{chat_id}/frame").json
    assert frame["messages"][0]["html"] == "The host's envoy/chat/message.html"
