"""Ordinary app code works in a tool, and results can be read."""

import base64
import re
from types import SimpleNamespace

import httpx2
from flask import Flask, url_for

from envoy_flask import Envoy, File, Result, ToolContext, tool
from envoy_flask.host.callbacks import Host
from tests.support.catalog import put
from tests.support.chat_page import PNG
from tests.support.desk import asks_for
from tests.support.host import MODEL, User, calls_of
from tests.support.shop import outcome
from tests.support.waiting import until


def test_links_events_and_the_assistant_reach_a_tool(make_site, provider):
    @tool
    def link(ctx: ToolContext) -> str:
        """Link."""
        return f"{ctx.assistant} {url_for('envoy.chats.home', _external=True)}"

    events, config = [], {"ENVOY_PUBLIC_URL": "https://desk.example/assistant"}
    site = make_site(link, config=config, on_event=events.append)
    put(
        site.api("admin"),
        "assistants/helper",
        name="Helper",
        toolset="test",
        temperature=None,
        max_steps=1,
    )
    provider.script(asks_for(("link", {})))
    chat = site.api().ask(assistant="helper")
    assert until(lambda: [e.result for e in events if e.type == "call.settled"]) == [
        "helper https://desk.example/assistant/"
    ]
    assert "step limit of 1" in chat["messages"][-1]["error"]


def test_assistant_sets_its_own_options(make_site, provider, desk):
    site = make_site(desk.lookup(), config={"ENVOY_MODELS": "openai-chat:local"})
    options = {"temperature": 0.2, "reasoning_effort": "low", "tool_choice": "required"}
    put(site.api("admin"), "assistants/helper", name="Helper", toolset="test", **options)
    site.api().ask(assistant="helper")
    assert provider.requests[0].body.items() >= options.items()


def test_async_calls_share_one_loop_and_one_client(make_site, provider):
    client = httpx2.AsyncClient()

    @tool
    async def fetch() -> int:
        """Fetch."""
        return (await client.get(f"{provider.url}/v1/models")).status_code

    api = make_site(fetch).api()
    assert [outcome(api, ("fetch", {}))["result"] for _ in range(4)] == [200] * 4


def test_records_show_as_a_table_with_a_safe_csv_and_files_reach_the_api(make_site, provider):
    @tool(access="read")
    def rows() -> list[dict]:
        """List."""
        return [{"id": n, "note": "=1+1"} for n in range(500)]

    @tool(access="read")
    def chart() -> Result:
        """Draw."""
        return Result(
            "ok",
            files=[File(f"data:image/png;base64,{base64.b64encode(PNG).decode()}")],
        )

    site = make_site(rows, chart)
    provider.script(asks_for(("rows", {}), ("chart", {})))
    chat, page = site.api().ask(), site.signed_in()
    csv = page.get(
        re.search(r'href="/assistant([^"]+\.csv)"', page.get(f"/chats/{chat['id']}").text)[1]
    ).text
    assert (len(csv.splitlines()), csv.splitlines()[-1]) == (501, '"499","\'=1+1"')
    (file,) = calls_of(chat)[1]["files"]
    assert site.api().get(file["url"].partition("/assistant")[2]).data == PNG
    with site.api().get(f"/api/chats/{chat['id']}/events") as events:
        assert file["url"] in events.text


def test_app_with_plain_rows_and_no_flask_sqlalchemy(database_url, provider, desk):
    app, row = Flask("plain"), {"pk": 7, "username": "ann"}
    app.config.update(provider.env, SECRET_KEY="key", ENVOY_MODELS=MODEL, ENVOY_PLUGINS=())
    links = {"name": "Blog helper", "home_url": "/blog", "sign_out_url": "/logout"}
    envoy = Envoy(
        app,
        database_url=database_url,
        current_user=lambda: row,
        load_user=lambda _: row,
        user_id=lambda user: user["pk"],
        url_prefix="/ai",
        **links,
    )
    try:
        page = app.test_client().get("/ai/").text
        assert all(value in page for value in (*links.values(), "ann"))
        with app.app_context():
            chat = envoy.start_chat(row)
            chat.send("Hi")
            assert chat.wait().reply == "OK."
    finally:
        app.extensions["envoy"].drain()


def test_roles_may_be_objects_with_names():
    host = Host(roles=lambda user: [SimpleNamespace(name="finance")])
    assert host.admit(User("a", "north")).roles == {"finance"}
