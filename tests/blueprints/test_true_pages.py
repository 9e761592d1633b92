"""Old search hits, shared chats, edits and visitors' dead ends all show what is so."""

import html
import re

import pytest
from sqlalchemy import update

from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.chat import Message
from tests.support.desk import asks_for
from tests.support.provider_server import Reply
from tests.support.public import chat_path, open_assistant, start


def chat_with(site, *texts):
    chat_id = site.api().new_chat(title="Notes")
    with site.rt.store.write() as session:
        for place, text in enumerate(texts):
            role = "assistant" if place % 2 else "user"
            session.add(Message(chat_id=chat_id, turn=place // 2 + 1, role=role, text=text))
    return chat_id


def link(page, text):
    found = re.search(rf'href="/assistant([^"#]*)[^"]*">(?:<bdi>)?{text}', page)
    return found and html.unescape(found[1])


def test_old_search_hit_opens_with_its_answer_and_leads_on_to_the_end(site):
    chat_with(site, *(f"line-{number}-" for number in range(200)))
    me = site.signed_in()
    pages = [me.get(link(me.get("/chats?q=line-20-").text, "Notes")).text]
    assert "line-21-" in pages[0]
    while later := link(pages[-1], "Show later messages"):
        pages.append(me.get(later).text)
    assert set(map(int, re.findall(r"line-(\d+)-", "".join(pages)))) >= set(range(20, 200))
    assert "data-latest" in pages[-1]


@pytest.mark.parametrize(
    ("search", "count"),
    [('"red kettle"', 1), ("“Red  kettle” sold", 1), ('"red kettle', 2), ('27"', 1), ('""', 0)],
)
def test_words_in_quotes_are_found_as_a_phrase(site, search, count):
    chat_with(site, "We sold a red kettle.")
    chat_with(site, 'The 27" kettle we sold is red.')
    page = site.signed_in().get("/chats", query_string={"q": search}).text
    assert page.count('class="chat-row"') == count
    assert ("<mark>" in page) == bool(count)


def test_reader_gets_news_until_the_chat_is_taken_back(site, provider):
    reader, chat_id = site.signed_in("colleague"), chat_with(site, "Hello", "Hi")
    reader.get("/shared")
    share = f"/api/chats/{chat_id}/readers/user:colleague"
    site.api().put(share)
    since = reader.get(f"/shared/{chat_id}/frame").json["revision"]
    provider.script(Reply(text="Fresh news"))
    site.api().send(chat_id, "More")
    site.api().wait(chat_id)
    news = reader.get(f"/shared/{chat_id}/frame?since={since}")
    assert ("Fresh news" in news.text, "Hello" in news.text) == (True, False)
    assert "<form" not in news.text
    site.api().delete(share)
    assert reader.get(f"/shared/{chat_id}/frame?since={since}").status_code == 404


def test_every_edit_names_the_write_that_stays_done(make_site, desk, provider):
    site = make_site(desk.refund(consent="never"))
    provider.script(asks_for(("refund", {"amount": 5})), *[Reply(text="Done.")] * 3)
    chat_id, me = site.api().ask("Refund.")["id"], site.signed_in()
    edit = f"/chats/{chat_id}/turns/1/again?edit=1"
    for _ in range(2):
        assert me.get(edit).text.count('<li class="mono" dir="auto">refund') == 1
        form = {"confirmed": "yes", "text": "Reworded"}
        stale = me.post(edit, data=form | {"writes_shown": 0})
        assert (stale.status_code, "Reworded" in stale.text) == (409, True)
        assert me.post(edit, data=form | {"writes_shown": 1}).status_code == 303
        site.api().wait(chat_id)


def test_visitor_is_offered_a_new_chat_only_while_the_assistant_is_open(site):
    public, visitor = open_assistant(site), site.signed_in(None)
    chat = chat_path(visitor, start(visitor, public))
    lost = site.app.test_client().get(f"/assistant{chat}")
    assert (lost.status_code, link(lost.text, "Start a new chat")) == (404, public)
    assert "only in the browser that began it" in lost.text

    with site.rt.store.write() as session:
        session.execute(update(Assistant).values(public=False))
    pages = [visitor.get(chat), visitor.get("/chats/gone"), site.signed_in(None).get(chat)]
    assert [page.status_code for page in pages] == [403, 404, 404]
    assert not any('<a class="button' in page.text for page in pages)
