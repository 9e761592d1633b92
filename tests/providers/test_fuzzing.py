"""Whatever bytes arrive, a reader ends in one `Finish` or one `ProviderError`, within limits."""

import json
import random
from itertools import chain, count, repeat

import pytest

from tests.providers.reading import read, sse
from tests.support.provider_server import Reply
from tests.support.provider_server_requests import Received
from tests.support.provider_server_streams import PIECE, events

pytestmark = pytest.mark.parametrize("protocol", ["messages", "chat", "responses"])

CALLS = [("refund", {"amount": 100}), ("now", {})]
ODDITIES = [None, True, -1, 1e400, 10**30, "", "\ud83d", "\0", [], [None], [[]], {}, {"type": 1}]


def stream(protocol, **fields):
    body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
    reply = Reply(**{"text": ["Grü", "ße 👋"], "calls": CALLS, "reasoning": "Hm"} | fields)
    return [e for e in events(Received(protocol, "", body, {}), reply) if e is not PIECE]


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def assert_well_formed(outcome):
    assert (outcome.finish is None) != (outcome.failure is None)
    (outcome.text + outcome.reasoning).encode()
    if finish := outcome.finish:
        assert outcome.events[-1] is finish
        json.dumps(finish.opaque)
        "".join(call.id + call.name + call.arguments for call in finish.calls).encode()


def test_stream_cut_at_any_byte_yields_all_its_calls_or_none(protocol):
    body = b"".join(stream(protocol))
    for end in range(0, len(body), 7):
        outcome = read(protocol, [body[:end]])
        assert_well_formed(outcome)
        assert outcome.runnable in ([], CALLS)
        assert "Grüße 👋".startswith(outcome.text)


def test_damaged_bytes_never_crash_the_reader(protocol):
    body = b"".join(stream(protocol, searches=["q"]))
    for chance in map(random.Random, range(400)):
        start = chance.randrange(len(body))
        noise = bytes(chance.choices(b'{}[]":,\\\n\r\0\xff09', k=chance.randrange(4)))
        assert_well_formed(
            read(protocol, [body[:start], noise, body[start + chance.randrange(9) :]])
        )


def test_events_of_the_wrong_shape_or_order_never_crash_the_reader(protocol):
    lines = [event.partition(b"data: ")[2] for event in stream(protocol, searches=["q"])]
    for chance in map(random.Random, range(600)):
        parsed = [json.loads(line) for line in lines if line.startswith(b"{")]
        node, key = chance.choice(list(places(parsed)))
        node[key] = chance.choice(ODDITIES)
        if chance.random() < 0.3:
            parsed.insert(chance.randrange(len(parsed)), chance.choice(parsed))
        assert_well_formed(read(protocol, [sse(*map(json.dumps, parsed))]))


@pytest.mark.parametrize("part", ["text", "reasoning", "calls"])
def test_endless_reply_stops_at_the_limit(protocol, part):
    filler = "z" * 100
    chunks = stream(protocol, **{part: [("add", filler)] if part == "calls" else filler})
    first = next(n for n, chunk in enumerate(chunks) if b"zzz" in chunk)
    outcome = read(
        protocol, chain(chunks[:first], repeat(chunks[first])), max_reply_characters=5000
    )
    assert (outcome.failure.kind, outcome.failure.transient) == ("endless", False)
    assert "5,000 characters" in outcome.failure.message


def test_endless_framing_stops_at_a_limit_that_is_named(protocol):
    def failure(chunks, **limits):
        return read(protocol, chunks, **limits).failure.message

    assert "One event" in failure(chain([b"data: {"], repeat(b"x" * 65536)))
    assert "bytes" in failure(repeat(b": " + b"x" * 9999 + b"\n"), max_reply_characters=10)
    assert "0.01 s" in failure(repeat(b": ping\n"), max_reply_seconds=0.01)
    assert "not JSON" in failure([b"data: " + b'{"a":' * 100_000 + b"1}\n", b"data: [DONE]\n"])


def test_endless_calls_stop_at_the_limit(protocol):
    def opening(n):
        return {
            "type": "content_block_start"
            if protocol == "messages"
            else "response.output_item.added",
            "index": n,
            "output_index": n,
            "content_block": {"type": "tool_use"},
            "item": {},
            "choices": [{"delta": {"tool_calls": [{"index": n, "id": n + 1}]}}],
        }

    assert "parts" in read(protocol, (sse(opening(n)) for n in count())).failure.message
