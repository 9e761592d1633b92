"""Failures are sorted into kinds and keep the provider's own words."""

import json
from typing import get_args

import pytest

from envoy_flask.providers.base import FailureKind
from envoy_flask.providers.failures import advice, from_body, from_response


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (401, "No", "bad_key"),
        (403, "No", "bad_key"),
        (400, "API key not valid.", "bad_key"),
        (402, "Pay", "quota"),
        (429, "insufficient_quota", "quota"),
        (429, "Tokens exceed the context of your plan", "rate_limit"),
        (503, "Later", "unavailable"),
        (529, "Overloaded", "unavailable"),
        (502, "Bad gateway", "server"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context_too_long"),
        (400, "This model's maximum context length is 8192 tokens", "context_too_long"),
        (400, "request (900 tokens) exceeds the available context size", "context_too_long"),
        (413, "Too large", "context_too_long"),
        (404, "No such model", "invalid_request"),
    ],
)
def test_status_and_words_decide_the_kind(status, message, kind):
    assert from_response(status, json.dumps({"error": {"message": message}})).kind == kind


@pytest.mark.parametrize(
    "body",
    [
        '{"error": {"message": "Why"}, "message": "Other"}',
        '[{"error": {"message": "Why"}}]',
        '{"error": "Why", "detail": "Other"}',
        '{"message": "Why"}',
        '{"detail": "Why"}',
        "Why\n",
    ],
)
def test_message_is_found_wherever_it_is(body):
    assert from_response(400, body).message == "Why"


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"type": "overloaded_error"}, "unavailable"),
        ({"code": 429}, "rate_limit"),
        ({"code": "context_length_exceeded"}, "context_too_long"),
        ({"type": "never heard of"}, "server"),
    ],
)
def test_failure_in_mid_stream_is_sorted_by_its_name(error, kind):
    assert from_body({"error": error}).kind == kind


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("2.5", 2.5), ("-1", 0), ("Sat, 01 Jan 2000 00:00:00 GMT", 0), ("nan", None), ("soon", None)],
)
def test_retry_after_is_read_or_ignored(header, seconds):
    assert from_response(429, "", header).retry_after == seconds


def test_every_kind_has_advice_of_its_own():
    kinds = [*get_args(FailureKind), "unheard of"]
    assert len(set(map(advice, kinds))) == len(kinds)
