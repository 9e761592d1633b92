"""A page is told to fetch its sidebar when that has changed, and only then."""

from types import SimpleNamespace

import pytest

from envoy_flask.chats import commands
from envoy_flask.live import sidebars
from envoy_flask.live.sidebars import OpenSidebar, Sidebars, digest_of_chats, recent_chats
from tests.support.provider_server import Reply


@pytest.fixture
def look(site):
    """Gives the users whose pages were nudged. The pages were drawn before the test began."""
    watcher, nudged = Sidebars(site.rt.store, site.rt.host), set()

    def page(name):
        with site.rt.store.peek() as session:
            drawn = digest_of_chats(recent_chats(session, site.person(name)))
        return OpenSidebar(site.person(name), lambda: nudged.add(name), drawn)

    pages = [page("agent"), page("colleague")]

    def once():
        nudged.clear()
        watcher.nudge_the_outdated(pages)
        return set(nudged)

    return once


@pytest.fixture
def listed_chat(site):
    return site.api().new_chat()


def delete(site, chat_id):
    commands.delete(site.rt.chats, site.person("agent"), chat_id)


def rename(site, chat_id, title):
    commands.rename(site.rt.chats, site.person("agent"), chat_id, title)


def test_only_a_turn_that_changes_the_list_nudges(site, provider, look):
    def turn(chat_id):
        provider.script(Reply("Done."))
        api.send(chat_id)
        api.wait(chat_id, "idle")
        return look(), look()

    api = site.api()
    older, newer = api.new_chat(), api.new_chat()
    assert turn(newer) == ({"agent"}, set())
    assert turn(newer) == (set(), set())
    assert turn(older) == ({"agent"}, set())


def test_page_that_may_have_fetched_a_passing_state_is_nudged_again(site, look):
    rename(site, chat_id := site.api().new_chat(), "Kept")
    assert look() == {"agent"}
    rename(site, chat_id, "Passing")
    rename(site, chat_id, "Kept")
    assert look() == {"agent"}
    rename(site, chat_id, "Kept")
    assert look() == set()


def test_chat_deleted_before_the_pages_socket_opened_is_noticed(site, listed_chat, look):
    delete(site, listed_chat)
    assert (look(), look()) == ({"agent"}, set())


def test_chat_deleted_later_is_noticed_when_the_list_is_next_due(
    site, listed_chat, look, monkeypatch
):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(sidebars, "time", clock)
    assert look() == set()
    delete(site, listed_chat)
    assert look() == set()
    clock.monotonic = lambda: 10
    assert look() == {"agent"}
