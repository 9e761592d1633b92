"""A `Site` served from this process, so that a browser's test can bring tools of its own."""

import threading
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server

from tests.support.host import CSRF
from tests.support.oauth_server import OAuthServer


@pytest.fixture
def serve():
    """Takes a site, and returns the address of Envoy's first page on it, without the slash."""
    servers = {}

    def start(site):
        if site not in servers:
            servers[site] = make_server("127.0.0.1", 0, site.app, threaded=True)
            threading.Thread(target=servers[site].serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{servers[site].port}{site.rt.url_prefix}"

    yield start
    for server in servers.values():
        server.shutdown()


@pytest.fixture
def oauth(serve):
    server = OAuthServer()
    server.rt = SimpleNamespace(url_prefix="")
    server.url = serve(server)
    return server


@pytest.fixture
def visit(serve, new_page):
    """Opens a path of a site in a fresh browser page, signed in."""

    def open_page(site, path="/", user="agent", before=None, **options):
        url, page = serve(site), new_page(**options)
        signer = site.app.session_interface.get_signing_serializer(site.app)
        cookie = signer.dumps({"user": user, "envoy_csrf": CSRF})
        page.context.add_cookies(
            [{"name": "session", "value": cookie, "domain": "127.0.0.1", "path": "/"}]
        )
        if before:
            before(page)
        page.goto(url + path)
        return page

    return open_page
