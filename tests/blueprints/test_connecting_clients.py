"""The official MCP clients connect, call and refresh, given nothing but a toolset's address."""

import asyncio
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from sqlalchemy import select
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.token import Token
from tests.support.documents import serving_documents
from tests.support.programs import absent, need
from tests.support.servers import PASSWORD, ROOT, csrf_token_in


@dataclass
class Place:
    """Where Envoy runs, with the person who allows the agent."""

    rt: Any
    url: str
    cookies: dict[str, str] = field(default_factory=dict)
    consents: int = 0

    def allow(self, address):
        """Do as the person does in a browser. Returns where the browser is sent back to."""
        with httpx2.Client(cookies=self.cookies, trust_env=False) as browser:

            def submit(page, **fields):
                assert page.status_code == 200, page.text
                return browser.post(
                    page.url, data=fields | {"csrf_token": csrf_token_in(page.text)}
                )

            page = browser.get(address, follow_redirects=True)
            if not self.cookies:
                signed_in = submit(page, name="agent", password=PASSWORD)
                page = browser.get(signed_in.next_request.url)
            assert "Editor" in page.text
            assert "calculate" in page.text
            self.consents += 1
            return submit(page, decision="allow").headers["location"]

    def token(self):
        with self.rt.store.read() as db:
            return db.scalars(select(Token)).one()

    def let_an_hour_pass(self):
        with self.rt.store.write() as db:
            token = db.scalars(select(Token)).one()
            token.secret_expires_at = utc_now()
            self.spent = token.refresh_digest

    def check_refreshed(self, document):
        token = self.token()
        assert (self.consents, token.toolsets, token.trusted) == (1, ["basics"], False)
        assert token.refresh_digest != self.spent
        assert token.client_id == document if document else "/" not in token.client_id


@pytest.fixture(params=["standalone", "under-a-prefix", "behind-a-proxys-path"])
def place(request, serve, make_standalone, make_site):
    if request.param == "standalone":
        app = make_standalone()
        app.add_user("agent", "admin")
        return Place(app.rt, serve(app) + "/mcp/basics")
    site = make_site(config={"ENVOY_PLUGINS": "basics"})
    name = site.app.config["SESSION_COOKIE_NAME"]
    cookies = {name: site.signed_in().flask.get_cookie(name).value}
    if request.param == "under-a-prefix":
        return Place(site.rt, serve(site) + "/mcp/basics", cookies)
    # Here the well-known addresses at the root of the site do not reach the app.
    site.app.wsgi_app = DispatcherMiddleware(NotFound(), {"/shop": site.app.wsgi_app})
    return Place(site.rt, serve(site).replace("/assistant", "/shop/assistant/mcp/basics"), cookies)


@pytest.fixture(params=["registration", "document"])
def document(request, monkeypatch, tmp_path):
    if request.param == "registration":
        yield None
        return
    with serving_documents(monkeypatch, tmp_path) as server:
        redirects = ["http://127.0.0.1/callback", "http://127.0.0.1/cimd/callback"]
        yield server.publish(client_name="Editor", redirect_uris=redirects)


def test_python_client(place, document):
    def browse(address):
        httpx2.get(place.allow(address), trust_env=False)

    async def talk():
        auth = BrowserAuth(
            "Editor",
            client_metadata_url=document,
            open_url=lambda address: asyncio.to_thread(browse, address),
        )
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False) as http,
            Client(streamable_http_client(place.url, http_client=http)) as client,
        ):
            first = await client.call_tool("calculate", {"expression": "6 * 7"})
            place.let_an_hour_pass()
            second = await client.call_tool("calculate", {"expression": "6 * 8"})
        assert "42" in first.content[0].text
        assert "48" in second.content[0].text

    asyncio.run(talk())
    place.check_refreshed(document)


def test_typescript_client(place, document):
    node = need("node", how="Install it: apt-get install npm")
    if not (ROOT / "node_modules/@modelcontextprotocol/client").exists():
        absent("The TypeScript client of MCP is not installed. With npm on the PATH, run: make axe")
    command = [node, Path(__file__).with_name("mcp_oauth_client.mjs"), place.url]
    command += [document] if document else []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as client:
        print(place.allow(client.stdout.readline().strip()), file=client.stdin)
        assert "42" in client.stdout.readline()
        place.let_an_hour_pass()
        print(file=client.stdin)
        assert "48" in client.stdout.readline()
    assert client.returncode == 0
    place.check_refreshed(document)
