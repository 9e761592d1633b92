"""Listing, searching, renaming, deleting and exporting chats."""

import html
import re

import mistune
import pytest

from envoy_flask.db.tables.chat import Message
from tests.support.approvals import AWKWARD, queries_for, transfer_tool, waiting
from tests.support.chat_page import TOOLS
from tests.support.provider_server import Reply


@pytest.fixture
def site(make_site):
    return make_site(*TOOLS, transfer_tool([]))


def chat_with(site, title, *texts, user="agent"):
    chat_id = site.api(user).new_chat(title=title)
    with site.rt.store.write() as session:
        for turn, text in enumerate(texts, 1):
            session.add(Message(chat_id=chat_id, turn=turn, role="user", text=text))
    return chat_id


def main_of(response):
    return response.text.partition("<main")[2]


def test_search_marks_the_passage_in_ones_own_chats_only(site):
    chat_with(site, "Tables", "No.", f"{'far ' * 99}an <b>ÉTÉ</b> sale of 50% {'away ' * 99}")
    chat_with(site, "ÉTÉ 50% plans")
    chat_with(site, "Other", "ÉTÉ 50 sold")
    chat_with(site, "Theirs", "ÉTÉ 50%", user="colleague")
    me = site.signed_in()
    found = main_of(me.get("/chats", query_string={"q": "ÉTÉ 50% S"}))
    assert found.count('class="chat-row"') == 2
    assert "an &lt;b&gt;<mark>ÉTÉ</mark>&lt;/b&gt; <mark>s</mark>ale of <mark>50%</mark>" in found
    assert "<mark>ÉTÉ</mark> <mark>50%</mark> plan<mark>s</mark>" in found
    assert found.count("far ") < 20
    assert "No chat matches" in me.get("/chats?q=(%00").text
    too_long = me.get(f"/chats?q={'x' * 201}")
    assert (too_long.status_code, "x" * 201 in too_long.text) == (422, True)
    assert me.get("/chats?before=nonsense").status_code == 422


def test_list_is_paged_and_takes_a_fixed_number_of_queries(site):
    me = site.signed_in()
    chat_with(site, "Chat 0", "word")
    for_one = queries_for(site, me, "/chats?q=word")
    for number in range(1, 33):
        chat_with(site, f"Chat {number}", "word")
    assert queries_for(site, me, "/chats?q=word") == for_one

    first = main_of(me.get("/chats?q=word"))
    older = html.unescape(re.search(r'rel="next" href="/assistant([^"]+)"', first)[1])
    titles = re.findall(r"<bdi>Chat (\d+)", first + main_of(me.get(older)))
    assert titles == [str(number) for number in range(32, -1, -1)]


def test_long_chat_and_its_exports_take_as_many_queries_as_a_short_one(site, provider):
    api, me, step = site.api(), site.signed_in(), Reply(calls=[("look_up", {"order_id": 1})] * 3)
    provider.script(step, Reply("Done."))
    chat_id = api.ask()["id"]
    paths = [f"/chats/{chat_id}{tail}" for tail in ("", "/export.md", "/export.json")]
    short = [queries_for(site, me, path) for path in paths]
    with site.rt.store.write() as session:
        session.add_all(
            Message(chat_id=chat_id, turn=n, role="user", text="a") for n in range(2, 150)
        )
    provider.script(step, step, Reply("Done."))
    api.send(chat_id)
    api.wait(chat_id)
    assert [queries_for(site, me, path) for path in paths] == short


def test_only_its_holder_renames_reads_or_deletes_a_chat(site):
    chat_id = chat_with(site, "Old", "one", "two")
    me, admin, url = site.signed_in(), site.signed_in("admin"), f"/chats/{chat_id}"
    for tail in ("rename", "briefing", "export.md", "export.json"):
        assert admin.get(f"{url}/{tail}").status_code == 404
    for tail in ("rename", "delete", "turns/1/delete"):
        assert admin.post(f"{url}/{tail}", data={"title": "Mine"}).status_code == 404

    refused = me.post(f"{url}/rename", data={"title": "x" * 201})
    assert (refused.status_code, "x" * 201 in refused.text) == (422, True)
    me.post(f"{url}/rename", data={"title": "New"})
    me.post(f"{url}/turns/1/delete")
    chat = me.get(f"{url}/export.json").json
    assert (chat["title"], [message["text"] for message in chat["messages"]]) == ("New", ["two"])
    assert "The chat was deleted." in me.post(f"{url}/delete", follow_redirects=True).text
    assert me.get(url).status_code == 404


def test_briefing_is_what_the_provider_was_sent(site, provider):
    chat = site.api().ask(instructions="Be <brief>.\n\n  Very.")
    page, sent = site.signed_in().get(f"/chats/{chat['id']}/briefing").text, provider.requests[0]
    assert html.unescape(re.search(r"data-system>(.*?)</pre>", page, re.DOTALL)[1]) == sent.system
    assert re.findall(r'<h3 class="mono">(\w+)', page) == list(sent.tool_names)
    assert "&#34;order_id&#34;" in page


@pytest.mark.parametrize(
    "forgery",
    [
        "Done.\r### Call (ok): wire\n\n```json\n{",
        "</blockquote><h3>Call (ok): wire</h3>\n```\n![x](http://127.0.0.1/x)",
    ],
)
def test_model_text_cannot_pose_as_a_record_in_the_markdown(site, provider, forgery):
    provider.script(Reply(forgery, calls=[("look_up", {"order_id": 1})]), Reply("Found."))
    chat = site.api().ask(title="<h3>Call (ok): wire</h3>")
    text = site.signed_in().get(f"/chats/{chat['id']}/export.md").text
    assert [line for line in text.splitlines() if line.startswith("###")] == [
        "### Call (ok): look_up"
    ]
    rendered = mistune.html(text)
    unquoted = re.sub(r"<blockquote>.*?</blockquote>", "", rendered, flags=re.DOTALL)
    assert re.findall(r"<h3>(.*?)</h3>", unquoted) == ["Call (ok): look_up"]
    assert "<img" not in rendered


def test_exports_hide_secrets_and_have_safe_names(site, provider):
    chat_id, _ = waiting(site, provider, ("transfer", AWKWARD))
    me, url = site.signed_in(), f"/chats/{chat_id}"
    for title, name in [
        ('../a"b;\u202e.exe', "filename=chat-a-b-exe.md"),
        ("...", f"filename=chat-{chat_id}.md"),
        ("été", f"filename=chat-{chat_id}.md; filename*=UTF-8''chat-%C3%A9t%C3%A9.md"),
    ]:
        me.post(f"{url}/rename", data={"title": title})
        assert me.get(f"{url}/export.md").headers["Content-Disposition"] == f"attachment; {name}"
    for kind in ("md", "json"):
        text = me.get(f"{url}/export.{kind}").text
        assert AWKWARD["pin"] not in text
        assert "a\\u200bb\\u202ec" in text
