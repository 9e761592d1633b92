"""Arguments that a wire format carries as an object keep their digits."""

import json
from functools import partial

from envoy_flask import exact_json
from tests.providers.conversing import Conversation
from tests.providers.reading import read, sse
from tests.support.provider_server import Reply


def test_object_for_arguments():
    call = {"index": 0, "id": "a", "function": {"name": "pay", "arguments": {"amount": 7.25}}}
    chunk = {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    outcome = read("chat", [sse(chunk).replace(b"7.25", b"99999999999999.99")])
    assert outcome.finish.calls[0].arguments == '{"amount": 99999999999999.99}'


def test_claude_is_shown_its_call_as_it_wrote_it(provider, monkeypatch):
    chat = Conversation(provider)
    chat.step("anthropic", Reply(calls=[("add", '{"a": 99999999999999.99}')]))
    monkeypatch.setattr(json, "loads", partial(json.loads, parse_float=exact_json.number))
    chat.step("anthropic", Reply("Done."))
    assert "99999999999999.99" in exact_json.dumps(provider.requests[-1].body)
