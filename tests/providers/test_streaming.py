"""Every protocol gives the same events, failures and prompt Stop, over real connections."""

import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import pytest

from envoy_flask.providers import Cancel, Usage
from envoy_flask.providers.messages import Options, ProviderCall
from tests.providers.conversing import KEY, MAIN, Conversation, connect
from tests.support.provider_server import ProviderServer, Reply

pytestmark = pytest.mark.parametrize("preset", MAIN)


@pytest.fixture
def chat(provider):
    return Conversation(provider)


def test_text_reasoning_and_calls_stream_together(chat, preset):
    calls = [("add", {"a": 1}), ("now", "")]
    outcome = chat.step(preset, Reply(["Grü", "ße 👋"], calls, "Hm.", usage=(30, 7)))
    assert (outcome.text, outcome.reasoning) == ("Grüße 👋", "Hm.")
    assert outcome.runnable == [("add", {"a": 1}), ("now", {})]
    assert (outcome.finish.reason, outcome.finish.usage) == ("tool_calls", Usage(30, 7))


@pytest.mark.parametrize("cut", ["", '{"a": 9', '{"a": 9}'])
def test_call_that_the_limit_reached_is_cut_off_even_if_it_parses(chat, preset, cut):
    outcome = chat.step(preset, Reply(calls=[("add", {"a": 1}), ("add", cut)], stop="length"))
    assert outcome.finish.reason == "length"
    assert [call.cut_off for call in outcome.finish.calls] == [False, True]


def test_refused_reply_has_no_calls(chat, preset):
    finish = chat.step(preset, Reply(calls=[("add", {})], stop="refusal", usage=None)).finish
    assert (finish.reason, finish.calls, finish.usage) == ("refusal", (), None)


def test_web_search_is_off_by_default_and_never_dispatched(chat, preset):
    chat.step(preset)
    assert chat.sent.tool_names == ["add"]
    chat.change(options=Options(web_search=True))
    outcome = chat.step(preset, Reply("Sunny.", searches=["weather"]))
    shown = [e.arguments["query"] for e in outcome.events if isinstance(e, ProviderCall)]
    has_search = preset != "openai-chat"
    assert ("web_search" in chat.sent.tool_names, shown) == (has_search, ["weather"] * has_search)
    assert outcome.finish.calls == ()
    assert chat.step(preset).finish


def test_options_go_with_every_step_and_a_forced_call_with_the_first(chat, preset):
    parameters = {"metadata": {"user_id": "7"}, "model": "other"}
    chat.change(options=Options(4000, "low", 0.3, False, "add", {"X-Team": "blue"}, parameters))
    chat.step(preset, Reply(calls=[("add", {})]))
    assert "add" in str(chat.sent.body["tool_choice"])
    chat.change(first_step=False)
    chat.step(preset)
    body = chat.sent.body
    assert "tool_choice" not in body
    assert 4000 in body.values()
    assert "'low'" in str(body)
    assert body.get("temperature") == (None if preset == "anthropic" else 0.3)
    assert (body["model"], body["metadata"]) == ("model", {"user_id": "7"})
    assert chat.sent.headers["x-team"] == "blue"


def test_http_failure_is_raised_once_with_its_wait_and_no_secret(chat, preset):
    chat.change(options=Options(headers={"X-Gateway": "Token gateway-secret"}))
    reply = Reply(status=429, error=f"Slow down, {KEY} via gateway-secret", retry_after=7)
    failure = chat.step(preset, reply).failure
    assert (failure.kind, failure.retry_after, failure.transient) == ("rate_limit", 7, True)
    assert failure.message == "Slow down, [hidden] via [hidden]"
    assert len(chat.server.requests) == 1


def test_failure_in_mid_stream_keeps_the_text_and_yields_no_call(chat, preset):
    for reply in (Reply(error="Overloaded"), Reply(end_early=True)):
        reply.text, reply.calls = "So far", [("add", {})]
        outcome = chat.step(preset, reply)
        assert (outcome.text, outcome.finish, outcome.failure.transient) == ("So far", None, True)
    assert outcome.failure.kind == "ended_early"


def test_silent_provider_times_out(chat, preset):
    chat.change(silence_seconds=0.05)
    assert chat.step(preset, Reply("Late", pause_after=0)).failure.kind == "timeout"


def test_closed_port_is_a_failure_to_connect(chat, preset):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        failure = chat.step(preset, base_url=f"http://127.0.0.1:{bound.getsockname()[1]}").failure
    assert failure.kind == "timeout"
    assert "Could not connect" in failure.message


@pytest.mark.parametrize("pause_after", [0, 1])
def test_cancel_wakes_a_blocked_read_and_hangs_up(chat, preset, pause_after):
    reply, cancel = Reply(["One", "Two"], pause_after=pause_after), Cancel()
    with ThreadPoolExecutor() as pool:
        step = pool.submit(chat.step, preset, reply, cancel)
        assert reply.paused.wait(30)
        cancel.set()
        outcome = step.result(30)
    assert (outcome.finish, outcome.failure) == (None, None)
    assert reply.disconnected.wait(30)


def test_redirect_is_not_followed(chat, preset):
    with ProviderServer() as elsewhere:
        moved = Reply(status=307, headers={"Location": f"{elsewhere.url}/v1/messages"})
        assert "redirect" in chat.step(preset, moved).failure.message
    assert not elsewhere.requests


def test_nothing_from_the_environment_is_sent(chat, preset, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "leaked")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: leaked")
    assert chat.step(preset, api_key="").finish
    assert "leaked" not in str(chat.sent.headers)
    assert not {"authorization", "x-api-key"} & chat.sent.headers.keys()


def test_proxy_of_the_environment_is_used(chat, preset, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    with ProviderServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//ann:secret@"))
        assert chat.step(preset).finish
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic YW5uOnNlY3JldA=="


def test_web_page_in_place_of_an_api_is_named(chat, preset):
    page = Reply(raw=b"<html></html>", headers={"Content-Type": "text/html"})
    assert "web page" in chat.step(preset, page).failure.message


def test_endless_error_body_is_cut_short(chat, preset):
    failure = chat.step(preset, Reply(status=502, raw=repeat(b"x" * 4096))).failure
    assert (failure.kind, len(failure.message)) == ("server", 1000)


def test_models_are_listed(provider, preset):
    assert [model.name for model in connect(provider, preset).list_models()] == provider.models
    assert KEY in str(provider.listings)
