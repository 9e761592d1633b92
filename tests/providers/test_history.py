"""Whatever a chat holds, each provider gets a history that it accepts.

The `provider` fixture fails any test in which the strict server refused a request.
"""

import base64
import json
import random

import pytest

from envoy_flask.providers import AssistantMessage, CallRequest, Exchange, Model, UserMessage
from envoy_flask.providers.messages import Blob, Options, ToolOutput
from tests.providers.conversing import ADD, ALL, MAIN, Conversation
from tests.providers.reading import sse
from tests.support.provider_server import Reply

IMAGE = Blob("chart.png", "image/png", b"\x89PNG-pixels")
PDF = Blob("terms.pdf", "application/pdf", b"%PDF-pages")
NOTES = Blob("notes.txt", "text/plain", "Grüße".encode("utf-16"))
THINKING_CALLS = {"calls": [("add", {"a": 1}), ("add", {"a": 2})], "reasoning": "Private thought"}


def called(*calls, text="", result=None):
    exchanges = (Exchange(CallRequest(*call), result or ToolOutput("done")) for call in calls)
    return AssistantMessage(text, tuple(exchanges))


def encoded(file):
    return base64.b64encode(file.data).decode()


@pytest.fixture
def chat(provider):
    return Conversation(provider)


def test_one_chat_moves_across_every_provider_and_back(chat):
    for preset in ALL + ALL:
        chat.step(preset, Reply("Adding.", **THINKING_CALLS))
        assert chat.step(preset, Reply("Three.", reasoning="Sum")).finish
        assert chat.sent.results == [0, 1]
        chat.add(UserMessage("Again"))


@pytest.mark.parametrize("preset", [*MAIN, "deepseek"])
def test_reasoning_goes_back_to_its_own_model_only(chat, preset):
    chat.step(preset, Reply(**THINKING_CALLS))
    chat.step(preset)
    assert "Private thought" in json.dumps(chat.sent.body)
    chat.step(preset, key="another-account")
    assert "Private thought" not in json.dumps(chat.sent.body)
    chat.change(model="another")
    chat.step(preset)
    assert "Private thought" not in json.dumps(chat.sent.body)


@pytest.mark.parametrize("change", ["system", "tools", "messages"])
def test_thinking_is_stripped_once_what_preceded_it_has_changed(chat, change):
    chat.step("anthropic", Reply(**THINKING_CALLS))
    edited = (UserMessage("Edited"), *chat.request.messages[1:])
    chat.change(**{change: {"system": "Be kind.", "tools": (), "messages": edited}[change]})
    chat.step("anthropic", Reply(calls=[("add", {})], reasoning="Newer thought"))
    chat.step("anthropic")
    assert "Private thought" not in json.dumps(chat.sent.body)
    assert "Newer thought" in json.dumps(chat.sent.body)


def test_each_anthropic_request_extends_the_last_and_is_cached(chat, provider):
    for _ in range(3):
        chat.step("anthropic", Reply("Adding.", **THINKING_CALLS))
    _, earlier, later = (request.body for request in provider.requests)
    assert later | {"messages": later["messages"][:3]} == earlier
    assert later["cache_control"] == later["system"][0]["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize("then", ["resumed", "stopped", "changed"])
def test_paused_search_is_resumed_or_left_out(chat, then):
    chat.change(options=Options(web_search=True))
    assert chat.step("anthropic", Reply("Looking.", stop="pause")).finish.reason == "pause"
    if then == "stopped":
        chat.add(UserMessage("Never mind"))
    if then == "changed":
        chat.change(system="Be kind.")
    chat.step("anthropic", Reply("Found it."))
    assert (chat.sent.body["messages"][-1]["role"] == "assistant") == (then == "resumed")
    chat.add(UserMessage("Thanks"))
    assert chat.step("anthropic").finish


def test_responses_replays_each_message_with_its_phase(chat):
    chat.step("openai", Reply("Let me add.", **THINKING_CALLS))
    chat.step("openai")
    kinds = [item.get("phase") or item.get("type") for item in chat.sent.body["input"][1:5]]
    assert kinds == ["reasoning", "commentary", "function_call", "function_call"]


def test_gemini_signature_and_openrouter_details_go_back(chat):
    signature = {"google": {"thought_signature": "signed"}}
    call = {"id": "c", "function": {"name": "add", "arguments": "{}"}, "extra_content": signature}
    pieces = [{"text": "Two "}, {"text": "halves"}, {"signature": "sealed"}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", **piece}]} for piece in pieces]
    chunks = [{"choices": [{"delta": delta}]} for delta in [*deltas, {"tool_calls": [call]}]]
    assert chat.step("gemini", Reply(raw=sse(*chunks, "[DONE]"))).reasoning == "Two halves"
    chat.step("gemini")
    replayed = chat.sent.body["messages"][2]
    assert replayed["tool_calls"][0]["extra_content"] == signature
    assert replayed["reasoning_details"] == [
        {"type": "reasoning.text", "text": "Two halves", "signature": "sealed"}
    ]


@pytest.mark.parametrize("preset", ALL)
def test_any_jumble_of_awkward_messages_is_accepted(provider, preset):
    awkward = [
        UserMessage(""),
        UserMessage("Half an emoji: \ud83d", (IMAGE, PDF, NOTES)),
        AssistantMessage(""),
        AssistantMessage(" \n"),
        AssistantMessage("Stopped in mid-", opaque={"origin": "elsewhere", "blocks": 1}),
        called(("", "add", ""), ("", "add", "[1]"), ("same", "add", "{}"), ("same", "add", "{}")),
        called(("functions.add:0", "no.such tool", '{"a": 9', True), text="Trying."),
        called(("x" * 90, "", '{"a": NaN}'), result=ToolOutput("", is_error=True, files=(IMAGE,))),
        called(("deep", "add", '{"a":' * 900 + "1" + "}" * 900)),
        called(("shot", "add", '{"a": 1e999}'), result=ToolOutput("Drawn", files=(IMAGE, PDF))),
    ]
    chance = random.Random(0)
    for messages in [
        awkward,
        *(chance.choices(awkward, k=chance.randint(1, 6)) for _ in range(12)),
    ]:
        chat = Conversation(provider, *messages, tools=chance.choice([(), (ADD,)]))
        assert chat.step(preset).finish, provider.refusals


@pytest.mark.parametrize("preset", MAIN)
def test_files_of_a_message_and_of_a_result_reach_the_model(provider, preset):
    drawn = Blob("drawn.png", "image/png", b"other pixels")
    result = called(("c", "add", "{}"), result=ToolOutput("Drawn", files=(drawn,)))
    chat = Conversation(provider, UserMessage("Read", (IMAGE, PDF, NOTES)), result)
    chat.step(preset)
    assert all(encoded(file) in json.dumps(chat.sent.body) for file in (IMAGE, PDF, drawn))
    assert '<file name="notes.txt">\nGrüße' in chat.sent.user_texts[0]


@pytest.mark.parametrize(("height", "size"), [(9000, 0), (10, 8_000_000)])
def test_image_that_anthropic_would_refuse_does_not_end_the_chat(provider, height, size):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + (10).to_bytes(4) + height.to_bytes(4)
    result = ToolOutput("Taken", files=(Blob("page.png", "image/png", header + bytes(size)),))
    chat = Conversation(provider, UserMessage("Look"), called(("c", "add", "{}"), result=result))
    chat.step("anthropic")
    assert "takes images of up to" in chat.sent.body["messages"][-1]["content"][0]["content"]


def test_reasoning_that_cannot_go_back_takes_the_item_ids_with_it(chat):
    chat.change(options=Options(parameters={"include": None}))
    chat.step("openai", Reply("Adding.", **THINKING_CALLS))
    chat.step("openai")
    assert not any("id" in item for item in chat.sent.body["input"])


def test_model_without_tools_or_sight_is_told_in_words(provider):
    history = (UserMessage("Look", (IMAGE,)), called(("c", "add", '{"a": 1}')))
    chat = Conversation(provider, *history, tools=())
    chat.step("ollama", models=[Model("model", tools=False)])
    assert chat.sent.transcript == [
        ("user", 'Look\n\n[The file "chart.png" is left out: this model cannot read images.]'),
        ("assistant", '[Called add with {"a": 1}]'),
        ("user", "[add returned: done]"),
    ]
