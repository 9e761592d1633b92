"""A page is told to fetch its sidebar when that has changed, and only then."""

import pytest

from envoy_flask.chats import commands
from envoy_flask.live.sidebars import OpenSidebar, Sidebars
from tests.support.provider_server import Reply


@pytest.fixture
def look(site):
    """Gives the users whose pages were nudged."""
    sidebars, nudged = Sidebars(site.rt.store, site.rt.host), set()
    pages = [
        OpenSidebar(site.person(name), lambda name=name: nudged.add(name))
        for name in ("agent", "colleague")
    ]

    def once():
        nudged.clear()
        sidebars.nudge_the_outdated(pages)
        return set(nudged)

    return once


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
