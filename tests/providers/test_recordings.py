"""Streams recorded from real providers parse to their expected results."""

import json
import os
import random
from pathlib import Path

import pytest

from tests.providers.reading import read

FOLDERS = {"anthropic": "messages", "openai-chat": "chat", "openai-responses": "responses"}
ROOT = os.environ.get("ENVOY_TEST_RECORDINGS")
RECORDINGS = sorted(Path(ROOT).glob("*/*.sse")) if ROOT else []

pytestmark = [
    pytest.mark.skipif(not RECORDINGS, reason="set ENVOY_TEST_RECORDINGS to a folder of streams"),
    pytest.mark.parametrize("path", RECORDINGS, ids=lambda p: f"{p.parent.name}/{p.stem}"),
]


def summary(outcome):
    usage = (outcome.finish or outcome.failure).usage
    return {
        "text": outcome.text,
        "reasoning": outcome.reasoning or None,
        "tool_calls": [{"name": name, "arguments": value} for name, value in outcome.runnable],
        "stop_reason": outcome.finish.reason if outcome.finish else "error",
        "usage": usage and {"input": usage.input, "output": usage.output},
        "error": outcome.failure and outcome.failure.message,
    }


def split(body, longest, seed=0):
    chance, start = random.Random(seed), 0
    while start < len(body):
        yield body[start : (start := start + chance.randint(1, longest))]


def test_recording_parses_however_its_bytes_are_split(path):
    body, expected = path.read_bytes(), json.loads(path.with_suffix(".json").read_text())
    ways = [[body], split(body, 700), split(body.replace(b"\n", b"\r\n"), 40)]
    if len(body) < 8000:
        ways.append(split(body, 1))
    for chunks in ways:
        assert summary(read(FOLDERS[path.parent.name], chunks)) == expected


def test_recording_cut_anywhere_never_yields_another_call(path):
    body, protocol = path.read_bytes(), FOLDERS[path.parent.name]
    whole = read(protocol, [body]).runnable
    for end in random.Random(0).sample(range(len(body)), 12):
        assert read(protocol, [body[:end]]).runnable in ([], whole)
