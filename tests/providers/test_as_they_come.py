"""Errors, reasoning, sources and options as real servers have them."""

import json
import re

import pytest

from envoy_flask import (
    Tool,
)
from envoy_flask.providers.failures import from_body, from_response, is_about_a_file
from envoy_flask.providers.messages import Options, TextWasReasoning, ToolSpec
from envoy_flask.providers.window import listed_window
from tests.providers.conversing import MAIN, Conversation
from tests.providers.reading import read, sse
from tests.support.host import MODEL
from tests.support.provider_server import Reply


def chat_stream(*texts, reason="stop", **last):
    deltas = [{"choices": [{"delta": {"content": text}}]} for text in texts]
    return sse(*deltas, {"choices": [{"delta": {}, "finish_reason": reason}]} | last, "[DONE]")


def wrapped(**error):
    return {
        "message": "Provider returned error",
        "code": 400,
        "metadata": {"raw": json.dumps({"error": error})},
    }


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (403, {"code": "misalignment_policy_violation"}, "policy"),
        (None, {"code": "bio_policy"}, "policy"),
        (
            429,
            {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
            "quota",
        ),
        (400, {"message": "You have reached your specified workspace API usage limits."}, "quota"),
        (400, {"code": "tool_use_failed"}, "server"),
        (400, wrapped(message="prompt is too long"), "context_too_long"),
        (400, "Tokens to keep are greater than the context length", "context_too_long"),
    ],
)
def test_error_gets_its_true_kind(status, error, kind):
    assert from_body({"error": error}, status).kind == kind


def test_causes_are_shown_and_not_their_wrapping():
    assert from_body({"error": wrapped(message="No such image")}, 400).message == "No such image"
    assert is_about_a_file(from_body({"error": {"code": "invalid_image", "message": "No."}}))
    page = from_response(
        502, "<html><head><title>Bad &amp; gateway</title></head><script>x</script>"
    )
    assert page.message.endswith("status 502. Bad & gateway")
    assert read(
        "chat", [chat_stream(reason="function_call_filter: MALFORMED_FUNCTION_CALL")]
    ).failure.transient


@pytest.mark.parametrize(
    ("written", "reasoning", "answer"),
    [
        ("<thinking>Hm</thinking>Yes", "Hm", "Yes"),
        ("\n[THINK]Hm[/THINK]Yes", "Hm", "Yes"),
        ("◁think▷Hm◁/think▷Yes", "Hm", "Yes"),
        (
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Yes",
            "Hm",
            "Yes",
        ),
        ("<think>A</think>Yes\n<think>B</think>", "AB", "Yes"),
        ("Hm</think>Yes", "Hm", "Yes"),
        ("Write `</think>` or </think> here", "", "Write `</think>` or </think> here"),
        ("```\n<think>\n```", "", "```\n<think>\n```"),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 500])
def test_reasoning_is_no_part_of_the_answer(written, reasoning, answer, size):
    pieces = [written[at : at + size] for at in range(0, len(written), size)]
    said = {"TextDelta": "", "ReasoningDelta": ""}
    for event in read("chat", [chat_stream(*pieces)]).events[:-1]:
        if isinstance(event, TextWasReasoning):
            said = {"TextDelta": "", "ReasoningDelta": said["TextDelta"]}
        else:
            said[type(event).__name__] += event.text
    assert (said["ReasoningDelta"], said["TextDelta"].strip()) == (reasoning, answer)


def test_reasoning_with_only_a_closing_tag_is_not_sent_back(make_site, provider):
    provider.script(Reply(["Let me ", "see.</th", "ink>Yes"]))
    api = make_site(config={"ENVOY_MODELS": "openai-chat:local"}).api()
    chat = api.ask()
    assert [chat["messages"][-1][key] for key in ("reasoning", "text")] == ["Let me see.", "Yes"]
    api.send(chat["id"])
    api.wait(chat["id"])
    assert "Let me" not in json.dumps(provider.requests[-1].body)


PAGE = {"url": "https://example.com/a", "title": "<b>A</b>"}
WHOLE = {
    "anthropic": {
        "type": "message",
        "stop_reason": "end_turn",
        "content": [{"type": "text", "text": "Hi", "citations": [PAGE, {"url": "javascript:x"}]}],
    },
    "openai-chat": {
        "choices": [
            {
                "finish_reason": "stop",
                "message": {"content": "Hi", "annotations": [{"url_citation": PAGE}]},
            }
        ]
    },
    "openai": {
        "object": "response",
        "status": "completed",
        "output": [{"type": "message", "content": [{"text": "Hi", "annotations": [PAGE]}]}],
    },
}


@pytest.mark.parametrize("preset", MAIN)
def test_server_that_cannot_stream_answers_whole_with_its_sources(provider, preset):
    talk = Conversation(provider, options=Options(no_streaming=True))
    reply = talk.step(preset, Reply(raw=json.dumps(WHOLE[preset], indent=1).encode()))
    assert (talk.sent.body["stream"], reply.text, reply.finish.sources) == (False, "Hi", (PAGE,))


def test_sources_show_as_links(site, provider):
    provider.script(Reply(raw=json.dumps(WHOLE["anthropic"]).encode()))
    page = site.signed_in().get(f"/chats/{site.api().ask()['id']}").text
    assert re.search(r'<a href="https://example.com/a"[^>]*>&lt;b&gt;A', page)


def test_openrouter_caches_claude_names_the_app_and_bills(make_site, provider):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}
    provider.script(Reply(raw=chat_stream("Hi", usage=usage)))
    config = {"ENVOY_MODELS": "openrouter:anthropic/claude-x", "OPENROUTER_BASE_URL": provider.url}
    assert make_site(config=config).api().ask()["messages"][-1]["cost"] == 0.25
    (sent,) = provider.requests
    assert (sent.body["cache_control"], sent.headers["x-title"]) == ({"type": "ephemeral"}, "Envoy")


def test_argument_that_claude_refuses_is_renamed_out_and_back(provider):
    schema = {"type": "object", "properties": {"$top": {}, "_top": {}}, "required": ["$top"]}
    talk = Conversation(provider, tools=(ToolSpec("list", "List.", schema),))
    assert talk.step("anthropic", Reply(calls=[("list", {"_top_2": 3, "_top": 4})])).runnable == [
        ("list", {"$top": 3, "_top": 4})
    ]
    talk.step("anthropic")
    assert "$top" not in json.dumps(talk.sent.body)


def test_window_comes_from_the_price_library_or_a_forerunner():
    assert listed_window("anthropic", "claude-sonnet-5-6") == 1_000_000
    assert listed_window("ollama", "qwen3:8b") is None


@pytest.mark.parametrize("model", [MODEL, "openai:gpt", "openai-chat:gpt"])
def test_steps_share_one_connection_and_stop_still_cuts_it(make_site, provider, model):
    api = make_site(config={"ENVOY_MODELS": model}).api()
    api.ask()
    provider.script(paused := Reply(["a", "b"], pause_after=1))
    api.send(chat_id := api.new_chat())
    assert paused.paused.wait(30)
    assert len(provider.connections) == 1
    api.post(f"/api/chats/{chat_id}/stop")
    assert paused.disconnected.wait(30)
    assert api.ask()["messages"][-1]["text"] == "OK."


def test_call_written_as_text_runs_nothing_and_says_so(make_site, provider, desk):
    provider.script(Reply('<tool_call>{"name": "lookup", "arguments": {"order": 7}}</tool_call>'))
    notice = make_site(desk.lookup()).api().ask()["messages"][-1]["notice"]
    assert ("did not parse the call" in notice, desk.runs) == (True, [])


def test_too_many_tools_are_named_before_anything_is_sent(make_site, provider):
    tools = [
        Tool.from_schema(f"t{n}", "T.", {"type": "object"}, lambda ctx, args: 1) for n in range(140)
    ]
    site = make_site(*tools, config={"ENVOY_MODELS": "openai:gpt"})
    assert "has 140 tools" in site.api().ask()["messages"][-1]["error"]
    assert not provider.requests
    assert "at most 128 tools" in site.signed_in("admin").get("/toolsets/test").text


def test_policy_stop_is_asked_once(make_site, provider):
    provider.script(Reply(raw=sse({"type": "error", "code": "bio_policy", "message": "No."})))
    last = make_site(config={"ENVOY_MODELS": "openai:gpt"}).api().ask()["messages"][-1]
    assert (last["error_type"], len(provider.requests)) == ("policy", 1)


def test_doctor_makes_a_turn_with_a_call(site, provider):
    def run():
        return site.app.test_cli_runner().invoke(args=["envoy", "doctor", "--model", MODEL])

    provider.script(Reply(calls=[("get_door_code", {"door": "blue"})]))
    provider.respond = lambda asked: Reply(str(asked.results or "<tool_call>{}</tool_call>"))
    assert "It answered from the tool's result." in run().output
    assert ((failed := run()).exit_code, "did not parse" in failed.output) == (1, True)
