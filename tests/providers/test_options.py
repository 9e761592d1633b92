"""An option reaches each model in a form that it takes. The strict server refuses the others."""

import json

import pytest

from envoy_flask.providers.messages import Options, ToolSpec
from tests.providers.conversing import Conversation
from tests.support.provider_server import Reply
from tests.support.provider_server_rules import ALWAYS_THINKING, NOT_REASONING


@pytest.mark.parametrize(
    ("model", "effort", "kind", "sent_effort"),
    [
        ("claude-3-7-sonnet-20250219", "high", "enabled", None),
        ("claude-sonnet-4-20250514", "high", "enabled", None),
        ("claude-haiku-4-5-20251001", "max", "enabled", None),
        ("claude-opus-4-6", None, None, None),
        ("claude-opus-4-6", "xhigh", "adaptive", "high"),
        ("claude-opus-5", "xhigh", "adaptive", "xhigh"),
        ("claude-opus-5", "none", "disabled", None),
        ("claude-haiku-5-5", "none", "disabled", None),
        ("claude-opus-5-5", "none", "adaptive", "low"),
        ("claude-fable-5-1", "none", "adaptive", "low"),
        ("anthropic/claude-sonnet-5.6", None, "adaptive", None),
        ("alias", "minimal", "adaptive", "low"),
    ],
)
def test_effort_becomes_the_thinking_that_claude_takes(provider, model, effort, kind, sent_effort):
    chat = Conversation(provider, model=model, options=Options(reasoning_effort=effort))
    chat.step("anthropic")
    assert chat.sent.body.get("thinking", {}).get("type") == kind
    assert chat.sent.body.get("output_config", {}).get("effort") == sent_effort


@pytest.mark.parametrize("model", sorted(ALWAYS_THINKING))
@pytest.mark.parametrize(("choice", "words"), [("add", "the tool add"), ("required", "a tool")])
def test_claude_that_refuses_a_forced_call_is_asked_in_words(provider, model, choice, words):
    chat = Conversation(provider, model=model, options=Options(tool_choice=choice))
    assert chat.step("anthropic", Reply(calls=[("add", {})], reasoning="Kept thought")).finish
    assert f"calling {words}." in chat.sent.system
    chat.change(first_step=False)
    chat.step("anthropic")
    assert "Kept thought" in json.dumps(chat.sent.body)


def test_deepseek_does_not_think_on_the_step_of_a_forced_call(provider):
    chat = Conversation(provider, options=Options(tool_choice="add", reasoning_effort="high"))
    assert chat.step("deepseek", Reply(calls=[("add", {})])).finish
    chat.change(first_step=False)
    chat.step("deepseek")
    assert (chat.sent.body.get("thinking"), chat.sent.body["reasoning_effort"]) == (None, "high")


@pytest.mark.parametrize("model", sorted(NOT_REASONING))
def test_openai_model_that_does_not_reason_is_not_asked_for_its_reasoning(provider, model):
    assert Conversation(provider, model=model).step("openai").finish


def test_gemini_takes_a_tool_without_arguments(provider):
    chat = Conversation(provider, tools=(ToolSpec("now", "The time.", {"type": "object"}),))
    assert chat.step("gemini").finish
    assert chat.sent.tool_names == ["now"]
