"""Ways in which compatible servers bend the format."""

import json

import pytest

from envoy_flask.providers import Usage
from tests.providers.reading import read, sse

ONE, TWO = '{"a": 1}', '{"a": 2}'
BOTH = [("add", {"a": 1}), ("add", {"a": 2})]


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def piece(arguments, name=None, **place):
    return chunk(tool_calls=[{**place, "function": {"name": name, "arguments": arguments}}])


def chat(*events):
    return read("chat", [sse(*events)])


SEPARATE = {
    "no index": [piece(ONE, "add", id="a"), piece(TWO, "add", id="b")],
    "no index or id": [piece(ONE, "add"), piece(TWO, "add")],
    "always index 0": [piece(ONE, "add", id="a", index=0), piece(TWO, "add", id="b", index=0)],
    "one id and index": [piece(ONE, "add", id="a", index=0), piece(TWO, "add", id="a", index=0)],
    "one id, announced before the arguments": [
        *(piece("", "add", id="a", index=0), piece(ONE, index=0)),
        *(piece("", "add", id="a", index=0), piece(TWO, index=0)),
    ],
    "objects for arguments": [piece({"a": 1}, "add", index=0), piece({"a": 2}, "add", index=1)],
    "interleaved by index": [
        *(piece('{"a"', "add", id="a", index=1), piece('{"a"', "add", id="b", index=2)),
        *(piece(": 1}", index=1), piece(": 2}", index=2)),
    ],
    "interleaved by id": [
        *(piece('{"a"', "add", id="a"), piece('{"a"', "add", id="b")),
        *(piece(": 1}", id="a"), piece(": 2}", id="b")),
    ],
}
SINGLE = {
    "id and name repeated": [piece(p, "add", id="a", index=0) for p in ('{"a"', ": 1}", "")],
    "name repeated, no id": [piece(p, "add", index=0) for p in ('{"a"', ": 1}", "")],
    "new id on each piece": [piece('{"a"', "add", id="a", index=0), piece(": 1}", id="b", index=0)],
    "new index on each piece": [piece('{"a"', "add", id="a", index=0), piece(": 1}", index=1)],
    "name in pieces": [piece("", "a", id="a", index=0), piece("", "dd", index=0), piece(ONE)],
    "name last": [piece(ONE, id="a", index=0), piece(None, "add", index=0)],
    "placeholder first": [piece("{}", "add", id="a", index=0), piece(ONE, index=0)],
    "whole again": [piece('{"a"', "add", index=0), piece(": 1}", index=0), piece(ONE, index=0)],
    "echo at another index": [piece(ONE, "add", id="a", index=n) for n in (0, 1)],
    "placeholder last": [piece(p, "add", id="a", index=0) for p in (ONE, "{}")],
    "all so far each time": [piece(p, "add", id="a", index=0) for p in ("{", '{"a":', ONE)],
    "function_call": [chunk(function_call={"name": "add", "arguments": ONE})],
}


@pytest.mark.parametrize("quirk", SEPARATE)
def test_parallel_calls_stay_separate(quirk):
    outcome = chat(*SEPARATE[quirk], chunk("stop"))
    assert (outcome.runnable, outcome.finish.reason) == (BOTH, "tool_calls")


@pytest.mark.parametrize("quirk", SINGLE)
def test_one_call_stays_one(quirk):
    assert chat(*SINGLE[quirk], chunk("tool_calls"), chunk("tool_calls")).runnable == BOTH[:1]


def test_native_length_overrides_a_claim_of_tool_calls():
    end = {"choices": [{"finish_reason": "tool_calls", "native_finish_reason": "MAX_TOKENS"}]}
    outcome = chat(piece(ONE, "add", index=0), end, chunk("tool_calls"), "[DONE]")
    assert (outcome.runnable, outcome.finish.reason) == ([], "length")


def test_done_without_a_finish_reason_runs_only_whole_calls():
    outcome = chat(piece(ONE, "add", index=0), piece("", "add", index=1), "[DONE]")
    assert outcome.runnable == BOTH[:1]


@pytest.mark.parametrize("reason", ["", "null", "never heard of"])
def test_odd_finish_reason_does_not_make_a_call_without_arguments_whole(reason):
    assert chat(piece("", "add", index=0), chunk(reason)).runnable == []


def test_arguments_that_only_look_repeated_are_joined():
    outcome = chat(piece('{"a":', "add", index=0), piece('{"a":1}}', index=0), chunk("stop"))
    assert outcome.runnable == [("add", {"a": {"a": 1}})]


def test_done_alone_is_no_reply():
    assert chat("[DONE]").failure.kind == "ended_early"


@pytest.mark.parametrize("damaged", ['{"choices": [{"del', '{"choices": oops}'])
def test_damaged_event_fails_the_reply_and_never_shortens_an_amount(damaged):
    events = [piece('{"a": 1', "add", index=0), damaged, piece("0}", index=0), chunk("stop")]
    outcome = chat(*events, "[DONE]")
    assert (outcome.finish, outcome.failure.kind) == (None, "server")


@pytest.mark.parametrize(
    "frame",
    [
        lambda event: f"data:{json.dumps(event)}\n",
        lambda event: f"{json.dumps(event)}\n",
        lambda event: f"\ufeffid: 1\rretry: 5\r: ping\rdata: ping\r\rdata: {json.dumps(event)}\r\r",
        lambda event: "data: " + json.dumps(event, indent=1).replace("\n", "\ndata: ") + "\n\n",
    ],
    ids=["no blank lines", "bare JSON lines", "noise and CR", "data over many lines"],
)
def test_any_framing_is_read(frame):
    body = "".join(map(frame, [chunk(content="a\u2028b"), chunk("stop")])).rstrip().encode()
    outcome = read("chat", (bytes([byte]) for byte in body))
    assert (outcome.text, outcome.finish.reason) == ("a\u2028b", "stop")


def test_server_that_ignores_stream_is_understood():
    calls = [{"function": {"name": "add", "arguments": arguments}} for arguments in (ONE, TWO)]
    choice = {"message": {"content": "Hi", "tool_calls": calls}, "finish_reason": "tool_calls"}
    body = {"choices": [choice], "usage": {"prompt_tokens": 3, "completion_tokens": 4}}
    outcome = read("chat", [json.dumps(body, indent=2).encode()])
    assert (outcome.text, outcome.runnable, outcome.finish.usage) == ("Hi", BOTH, Usage(3, 4))


@pytest.mark.parametrize(
    ("content", "reasoning", "text"),
    [
        ("\n<think>a < b</think>Yes <think>", "a < b", "Yes <think>"),
        ("<thin ice>", "", "<thin ice>"),
        ("<", "", "<"),
    ],
)
def test_only_a_leading_think_block_is_reasoning(content, reasoning, text):
    for pieces in ([content], content):
        outcome = chat(*(chunk(content=each) for each in pieces), chunk("stop"))
        assert (outcome.reasoning, outcome.text) == (reasoning, text)


def test_emoji_split_between_events_is_rejoined():
    pieces = ["Hi \ud83d", "\udc4b", "\udc4b"]
    assert chat(*(chunk(content=each) for each in pieces), chunk("stop")).text == "Hi 👋\ufffd"


def test_responses_items_given_only_at_the_end_are_read_once():
    call = {"type": "function_call", "call_id": "c", "name": "add", "arguments": ONE}
    message = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    end = {"type": "response.completed", "response": {"output": [message, call]}}
    delta = {"type": "response.output_text.delta", "delta": "Hi"}
    done = {"type": "response.output_item.done", "output_index": 5, "item": call}
    for events in ([end], [delta, end], [delta | {"output_index": 0}, end], [delta, done, end]):
        outcome = read("responses", [sse(*events)])
        assert (outcome.text, outcome.runnable) == ("Hi", BOTH[:1])


def test_reply_that_failed_its_schema_is_discarded():
    block = {"type": "tool_use", "id": "c", "name": "add", "input": {}}
    events = [
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}},
    ]
    assert read("messages", [sse(*events)]).failure.kind == "server"
