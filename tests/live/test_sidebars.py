"""A page is told to fetch its sidebar when that has changed, and only then."""

from datetime import timedelta

import pytest

from envoy_flask.chats import commands
from envoy_flask.live import sidebars
from envoy_flask.live.sidebars import OpenSidebar, Sidebars
from tests.support.provider_server import Reply


@pytest.fixture
def look(site):
    """Gives the users whose pages were nudged."""
    watcher, nudged = Sidebars(site.rt.store, site.rt.host), set()

    def page(user, label):
        return OpenSidebar(site.person(user), lambda: nudged.add(label))

    pages = [page(name, name) for name in ("agent", "colleague")]

    def once(new_tab=False):
        if new_tab:
            pages.append(page("agent", "new tab"))
        nudged.clear()
        watcher.nudge_the_outdated(pages)
        return set(nudged)

    return once


@pytest.fixture
def old_chat(site, monkeypatch):
    """Its last change is from before the first look."""
    monkeypatch.setattr(sidebars, "_OVERLAP", timedelta())
    return site.api().new_chat()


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


def test_page_that_opens_just_after_a_change_is_nudged(site, look):
    site.api().new_chat()
    look()
    assert look(new_tab=True) == {"new tab"}


def test_deleted_chat_is_noticed_when_its_user_opens_a_page(site, look, old_chat):
    assert look() == set()
    commands.delete(site.rt.chats, site.person("agent"), old_chat)
    assert look(new_tab=True) == {"agent"}


def test_chat_deleted_in_another_process_is_noticed_in_time(site, look, old_chat, monkeypatch):
    monkeypatch.setattr(sidebars, "_RELIST_SECONDS", 0)
    assert (look(), look()) == (set(), set())
    commands.delete(site.rt.chats, site.person("agent"), old_chat)
    assert (look(), look()) == ({"agent"}, set())
