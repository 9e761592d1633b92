"""What a card says beside its badge, and how it sets its values."""

import re
import threading

import pytest

from envoy_flask import Ask, tool
from tests.support.chat_page import refund
from tests.support.provider_server import Reply
from tests.support.waiting import until


def page_of(site, chat_id):
    return " ".join(site.signed_in().get(f"/chats/{chat_id}").text.split())


@pytest.mark.parametrize(
    ("serial", "config", "words"),
    [
        (True, {}, "an earlier call on the same thing has ended"),
        (False, {"ENVOY_CALL_THREADS": 1}, "it starts when a worker is free"),
    ],
)
def test_queued_call_says_what_it_waits_for(make_site, provider, serial, config, words):
    entered, released = threading.Event(), threading.Event()

    @tool(serial=serial)
    def hold() -> str:
        """Keep a thread."""
        entered.set()
        released.wait(60)
        return "done"

    site = make_site(hold, config=config)
    provider.script(Reply(calls=[("hold", {})] * 2))
    site.api().send(chat_id := site.api().new_chat())
    assert entered.wait(60)
    page = page_of(site, chat_id)
    released.set()
    assert words in page
    site.api().wait(chat_id)
    assert "Queued:" not in page_of(site, chat_id)


def test_queued_step_says_so_until_a_worker_is_free(make_site, provider):
    site = make_site(config={"ENVOY_STEP_THREADS": 1})
    provider.script(holding := Reply("First", pause_after=0))
    site.api("colleague").send(site.api("colleague").new_chat())
    assert holding.paused.wait(60)
    site.api().send(chat_id := site.api().new_chat())
    page = page_of(site, chat_id)
    holding.resume()
    assert "queued until a worker is free" in page
    site.api().wait(chat_id)
    assert "queued until" not in page_of(site, chat_id)


def test_write_that_breaks_its_output_schema_shows_an_open_card_with_a_warning(make_site, provider):
    @tool()
    def count() -> int:
        """Act, and return the wrong thing."""
        return "many"

    site = make_site(count)
    provider.script(Reply(calls=[("count", {})]))
    page = page_of(site, site.api().ask()["id"])
    assert re.search(r'<details id="call-[^>]*data-status="ok"[^>]* open', page)
    assert re.search(r'class="notice warning".*do not repeat', page)


@pytest.mark.parametrize(("seconds", "words"), [(3600, "Expires <time"), (0.01, "expired")])
def test_card_says_when_it_expires_and_then_that_it_has(make_site, provider, seconds, words):
    @tool(consent=lambda ctx, args: Ask("Be quick", expires_in=seconds))
    def hurry() -> str:
        """Wait for a person."""
        return "done"

    site = make_site(hurry)
    provider.script(Reply(calls=[("hurry", {})]))
    chat_id = site.api().ask()["id"]
    until(lambda: words in page_of(site, chat_id))
    assert ('value="approve"' in page_of(site, chat_id)) == (seconds > 1)


def test_value_of_several_lines_keeps_its_columns(make_site, provider):
    site = make_site(refund)
    provider.script(Reply(calls=[("refund", {"amount": 1, "note": "ls\npwd"})]))
    assert '<bdi class="value mono">ls pwd</bdi>' in page_of(site, site.api().ask()["id"])
