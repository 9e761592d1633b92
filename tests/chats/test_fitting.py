"""A chat never dies of its own history."""

import base64
import gc
import io
import json
import re

import pytest
from PIL import Image

from envoy_flask.chats import commands, held_step, sending
from envoy_flask.providers.messages import Blob
from tests.support.chat_page import PNG
from tests.support.host import MODEL
from tests.support.provider_server import Reply
from tests.support.waiting import until


def tell(site, chat_id, text, *files):
    sending.send(site.rt.chats, site.person("agent"), chat_id, text, files)
    return site.api().wait(chat_id)["messages"][-1]


def test_overflow_in_unknown_words_is_settled_remembered_and_told(site, provider):
    provider.respond = lambda asked: (
        Reply(status=400, error="Kein Platz")
        if len(json.dumps(asked.body)) > 20_000
        else Reply("OK.")
    )
    chat_id = site.api().new_chat()
    assert {tell(site, chat_id, "word " * 700)["text"] for _ in range(12)} == {"OK."}
    assert len(provider.requests) == 13
    assert "Earlier turns of this chat were left out" in provider.requests[-1].system


def test_refusal_that_is_no_overflow_shows_its_first_error(site, provider):
    chat_id = site.api().new_chat()
    for _ in range(4):
        tell(site, chat_id, "word " * 700)
    provider.script(*(Reply(status=400, error=words) for words in ("First", "Second", "Third")))
    assert tell(site, chat_id, "Go")["error"] == "First"
    assert tell(site, chat_id, "Again")["notice"] is None


def test_bytes_are_budgeted_and_old_files_go_before_any_text(site, provider):
    chat_id = site.api().new_chat()
    for number in range(3):
        last = tell(
            site, chat_id, f"File {number}", Blob(f"{number}.pdf", "", b"%PDF-" + bytes(9_000_000))
        )
    (first, *rest) = provider.requests[-1].user_texts
    assert (first.startswith("File 0"), '"0.pdf" is left out' in first, rest) == (
        True,
        True,
        ["File 1", "File 2"],
    )
    assert last["notice"] == "To fit the size of a request, 1 file was left out."


def test_files_are_freed_when_their_step_ends_without_the_cycle_collector(site, provider):
    def is_held():
        return any(type(each) is Blob and each.name == "freed.pdf" for each in gc.get_objects())

    gc.disable()
    try:
        last = tell(site, site.api().new_chat(), "Read", Blob("freed.pdf", "", b"%PDF-1.7"))
        assert last["error"] is None
        until(lambda: not is_held())
    finally:
        gc.enable()


def test_images_are_scaled_once_there_are_too_many_for_their_size(site, provider):
    def widths(asked):
        found = re.findall(r"iVBORw0KGgo[\w+/=]+", json.dumps(asked.body))
        return [Image.open(io.BytesIO(base64.b64decode(each))).width for each in found]

    error = "An image's dimensions exceed max allowed size for many-image requests: 2000 pixels"
    provider.respond = lambda asked: (
        Reply(status=400, error=error)
        if len(widths(asked)) > 20 and max(widths(asked)) > 2000
        else Reply("OK.")
    )
    Image.new("RGB", (2400, 12)).save(wide := io.BytesIO(), "PNG")
    chat_id = site.api().new_chat()
    for count in (5, 5, 5, 5, 1, 1):
        last = tell(site, chat_id, "Look", *[Blob("wide.png", "", wide.getvalue())] * count)
        assert (last["text"], last["notice"]) == ("OK.", None)
    assert [widths(asked) for asked in provider.requests[4:]] == [
        [2400] * 21,
        [2000] * 21,
        [2000] * 22,
    ]


def test_smaller_limit_on_bytes_is_learnt(site, provider):
    provider.respond = lambda asked: (
        Reply(status=413) if len(json.dumps(asked.body)) > 200_000 else Reply("OK.")
    )
    chat_id = site.api().new_chat()
    for number in range(4):
        assert (
            tell(site, chat_id, "See", Blob(f"{number}.pdf", "", b"%PDF-" + bytes(100_000)))["text"]
            == "OK."
        )
    assert (len(provider.requests), len(provider.requests[-1].user_texts)) == (5, 4)


def test_model_that_cannot_see_the_pictures_says_so(make_site, provider):
    site = make_site(config={"ENVOY_MODELS": [MODEL, "groq:blind"], "GROQ_BASE_URL": provider.url})
    tell(site, chat_id := site.api().new_chat(), "See", Blob("a.png", "", PNG))
    commands.switch_model(site.rt.chats, site.person("agent"), chat_id, "groq:blind")
    assert "cannot read images, so 1 file" in tell(site, chat_id, "And now?")["notice"]


def test_silence_is_shown_until_it_ends(site, provider, monkeypatch):
    monkeypatch.setattr(held_step, "SILENCE_SECONDS", 0.1)
    provider.script(silent := Reply("Here.", pause_after=0))
    site.api().send(chat_id := site.api().new_chat())
    until(lambda: "shown nothing new" in site.signed_in().get(f"/chats/{chat_id}").text)
    silent.resume()
    site.api().wait(chat_id)
    assert "shown nothing new" not in site.signed_in().get(f"/chats/{chat_id}").text


def ollama_site(make_site, provider, window, reports=lambda tokens: tokens):
    """Like Ollama, it drops the oldest messages that do not fit and counts only the rest."""
    dropped = []

    def respond(asked):
        sizes = [4 + len(str(each["content"]).split()) * 5 // 4 for each in asked.body["messages"]]
        oldest = int(asked.body["messages"][0]["role"] == "system")
        dropped.append(sum(sizes) > window)
        while sum(sizes) > window and len(sizes) > oldest + 1:
            del sizes[oldest]
        reply = "From a part." if dropped[-1] else "OK."
        return Reply(reply, usage=(reports(min(sum(sizes), window)), 2))

    provider.respond = respond
    site = make_site(config={"ENVOY_MODELS": "ollama:local", "OLLAMA_BASE_URL": provider.url})
    return site, site.api().new_chat(), dropped


@pytest.mark.parametrize("words", [60, 700, 2500])
def test_window_of_a_server_that_drops_messages_is_learnt(make_site, provider, words):
    site, chat_id, dropped = ollama_site(make_site, provider, 4096)
    replies = [tell(site, chat_id, "word " * words) for _ in range(3 + 3200 // words)]
    assert {reply["text"] for reply in replies} == {"OK."}
    assert dropped.count(True) == 1
    assert "left out" in replies[-1]["notice"]


def test_message_that_the_server_cut_and_envoy_cannot_shorten_is_told(make_site, provider):
    site, chat_id, dropped = ollama_site(make_site, provider, 4096)
    assert "read only 4,096 tokens" in tell(site, chat_id, "word " * 9000)["notice"]
    assert dropped == [True]


@pytest.mark.parametrize("reports", [lambda tokens: tokens, lambda tokens: 7])
def test_good_tokenizer_or_useless_count_shortens_nothing(make_site, provider, reports):
    site, chat_id, dropped = ollama_site(make_site, provider, 100_000, reports)
    assert {tell(site, chat_id, "предложение " * 900)["notice"] for _ in range(4)} == {None}
    assert len(dropped) == 4
