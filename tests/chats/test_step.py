"""Asking the model: what it is sent, and what happens when it fails or goes on too long."""

import threading

import pytest
from sqlalchemy.exc import OperationalError

from envoy_flask import ToolContext, tool
from envoy_flask.chats.model_context import ERROR_TYPES
from envoy_flask.providers import Model, Provider
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


def test_reply_is_stored_with_its_model_and_token_counts(site, provider):
    provider.script(Reply(["Hello ", "there."], usage=(120, 7)))
    chat = site.api().ask("Is anyone at the desk?")
    asked, reply = chat["messages"]
    assert (asked["role"], asked["usage"], chat["title"]) == (
        "user",
        None,
        "Is anyone at the desk?",
    )
    assert (reply["text"], reply["usage"]) == ("Hello there.", {"input": 120, "output": 7})
    assert (reply["model"], reply["usage_estimated"]) == (chat["model"], False)


def test_system_prompt_is_in_order(make_site, provider):
    site = make_site(config={"ENVOY_PREAMBLE": "Preamble."})
    site.api("admin").put("/api/prompts/tone", json={"body": "Saved."})
    site.api().ask(prompt="tone", instructions="Own.")
    assert (
        provider.requests[0].system == f"Preamble.\n\nFor tests.\n\n{ERROR_TYPES}\n\nSaved.\n\nOwn."
    )


def test_calls_of_a_step_run_concurrently_and_start_one_next_step(make_site, provider):
    together = threading.Barrier(8, timeout=20)

    @tool(access="read")
    def meet(n: int) -> int:
        """Wait for the others."""
        together.wait()
        return n

    provider.script(asks_for(*[("meet", {"n": n}) for n in range(8)]))
    chat = make_site(meet).api().ask()
    assert provider.requests[1].results == list(range(8))
    assert (len(chat["messages"]), len(provider.requests)) == (3, 2)


def test_serial_calls_run_in_order_and_share_state_across_workers(make_site, provider):
    @tool(serial=True)
    def push(ctx: ToolContext, n: int) -> list[int]:
        """Add to the list."""
        ctx.state["list"] = [*ctx.state.get("list", []), n]
        return ctx.state["list"]

    provider.script(asks_for(*[("push", {"n": n}) for n in range(4)]), Reply("Done."))
    provider.script(asks_for(("push", {"n": 4})))
    chat_id = make_site(push).api().ask()["id"]
    other = make_site(push).api()
    other.send(chat_id)
    assert calls_of(other.wait(chat_id))[-1]["result"] == [0, 1, 2, 3, 4]


def test_concurrent_calls_keep_each_others_state(make_site, provider):
    together = threading.Barrier(2, timeout=20)

    @tool
    def note(ctx: ToolContext, key: str) -> list[str]:
        """Remember a key."""
        if key:
            together.wait()
            ctx.state[key] = True
        return sorted(ctx.state)

    provider.script(asks_for(("note", {"key": "a"}), ("note", {"key": "b"})))
    provider.script(asks_for(("note", {"key": ""})))
    assert calls_of(make_site(note).api().ask())[-1]["result"] == ["a", "b"]


def test_state_keeps_a_change_that_python_takes_for_none(make_site, provider):
    values = [1, True, 1.0, [0], [False], None]

    @tool(serial=True)
    def swap(ctx: ToolContext, n: int) -> str:
        """Replace the value."""
        before, ctx.state["value"] = ctx.state.get("value"), values[n]
        return f"was {before}"

    provider.script(asks_for(*[("swap", {"n": n}) for n in range(len(values))]))
    results = [call["result"] for call in calls_of(make_site(swap).api().ask())]
    assert results[1:] == [f"was {value}" for value in values[:-1]]


def test_step_limit_is_shown_and_the_person_can_go_on(make_site, provider, desk):
    provider.respond = lambda request: asks_for(("lookup", {"order": 1}))
    api = make_site(desk.lookup(), config={"ENVOY_MAX_STEPS": 3}).api()
    chat = api.ask()
    assert len(provider.requests) == 3
    assert "ENVOY_MAX_STEPS" in chat["messages"][-1]["error"]
    assert [call["status"] for call in calls_of(chat)] == ["ok"] * 3

    provider.respond = None
    api.post(f"/api/chats/{chat['id']}/retry")
    messages = api.wait(chat["id"])["messages"]
    assert (messages[-1]["text"], [m["error"] for m in messages]) == ("OK.", [None] * 5)


@pytest.mark.parametrize("first", ["lookup", "misspelt"])
def test_model_that_asks_for_too_many_calls_is_told_to_split_them(make_site, provider, desk, first):
    many = [(first, {"order": 0}), *[("lookup", {"order": n}) for n in range(32)]]
    provider.script(asks_for(*many), asks_for(*many[1:3]))
    chat = make_site(desk.lookup()).api().ask()
    assert [call["status"] for call in calls_of(chat)] == ["failed", "ok", "ok"]
    told = str(provider.requests[1].body)
    assert "33 calls" in told
    assert "None of them ran. Split them" in told
    assert (chat["messages"][-1]["text"], len(desk.runs)) == ("OK.", 2)


def test_retry_repeats_no_text_and_no_call(make_site, provider, desk):
    call = ("lookup", {"order": 1})
    provider.script(
        Reply(status=429, retry_after=0),
        Reply("Looking it up.", calls=[call], end_early=True),
        Reply("Looking it up.", calls=[call]),
    )
    chat = make_site(desk.lookup()).api().ask()
    assert [message["text"] for message in chat["messages"][1:]] == ["Looking it up.", "OK."]
    assert len(desk.runs) == 1


def test_failure_that_will_not_pass_is_shown_at_once(site, provider):
    provider.script(Reply(status=401, error="invalid x-api-key"))
    reply = site.api().ask()["messages"][-1]
    assert (reply["error_type"], reply["usage"], len(provider.requests)) == ("bad_key", None, 1)
    assert "invalid x-api-key" in reply["error"]


def test_retries_run_out(site, provider):
    provider.respond = lambda request: Reply(status=529, retry_after=0)
    assert site.api().ask()["messages"][-1]["error_type"] == "unavailable"
    assert len(provider.requests) == 4


def test_paused_reply_is_continued(site, provider):
    provider.script(Reply("Searching.", searches=["tides"], stop="pause"), Reply("Found."))
    assert [m["text"] for m in site.api().ask()["messages"][1:]] == ["Searching.", "Found."]


def test_chat_too_long_for_the_provider_drops_old_turns_and_says_so(site, provider):
    api = site.api()
    chat_id = api.ask("first " * 5000)["id"]
    provider.script(Reply(status=400, error="prompt is too long: 9000 tokens > 8000 maximum"))
    api.send(chat_id, "second")
    messages = api.wait(chat_id)["messages"]
    assert (messages[-1]["text"], len(messages)) == ("OK.", 4)
    assert "1 early turn was left out" in messages[-1]["notice"]
    assert "first" not in str(provider.requests[-1].body["messages"])


def test_progress_shows_while_a_call_runs(make_site, provider, desk):
    provider.script(asks_for(("slow", {})))
    api = make_site(desk.slow()).api()
    api.send(chat_id := api.new_chat())
    until(lambda: [call["progress"] for call in calls_of(api.chat(chat_id))] == ["Halfway"])
    desk.release.set()
    assert calls_of(api.wait(chat_id))[0]["progress"] is None


@pytest.mark.parametrize("rule", ["permit", "consent"])
def test_rule_that_hangs_ends_the_step_which_can_be_retried(
    make_site, provider, desk, monkeypatch, rule
):
    monkeypatch.setattr("envoy_flask.calls.gathering.RULE_SECONDS", 0.5)
    hangs = [True]
    api = make_site(desk.lookup(**{rule: lambda *_: not hangs or desk.release.wait()})).api()
    provider.script(asks_for(("lookup", {"order": 1})))
    chat = api.ask()
    assert "did not answer" in chat["messages"][-1]["error"]
    assert not desk.runs

    monkeypatch.undo()
    hangs.clear()
    assert api.post(f"/api/chats/{chat['id']}/retry").status_code == 202
    assert api.wait(chat["id"])["messages"][-1]["error"] is None


def test_step_that_always_meets_a_database_error_is_not_asked_for_ever(make_site):
    class Broken(Provider):
        key, models, asked = "broken", (Model("model"),), 0

        def stream(self, request, cancel):
            self.asked += 1
            raise OperationalError("SELECT", {}, Exception("no such table"))

    chat = make_site(providers=[broken := Broken()]).api().ask(model="broken:model")
    assert (chat["messages"][-1]["error_type"], broken.asked) == ("crashed", 3)
