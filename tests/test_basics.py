from datetime import UTC, datetime, timedelta

import pytest

from envoy_flask import Invalid
from envoy_flask.basics import calculate, current_time


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("0.1 + 0.2", "0.3"),
        (" (19.99 + 5)\n* 3", "74.97"),
        ("1 / 3 * 3", "1"),
        ("-2 ** 2 + 2 ^ 3", "4"),
        ("2 ** -3", "0.125"),
        ("7 // 2 + 7 % 2 + 1e3 + 1_000", "2004"),
        ("2 ** 200", str(2**200)),
        ("(-1) ** (10 ** 900)", "1"),
    ],
)
def test_arithmetic_is_exact(expression, value):
    assert calculate(expression) == {"value": value, "exact": True}


def test_rounded_answer_says_so():
    assert calculate("2/3") == {"value": "0." + "6" * 29 + "7", "exact": False, "fraction": "2/3"}


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("9 ** 9 ** 9", "1,000 digits"),
        ("0.5 ** -99999999999", "1,000 digits"),
        ("10**999 * 10**999", "1,000 digits"),
        ("1e999999999", "1,000 digits"),
        ("1 / 0", "zero"),
        ("0 ** -1", "zero"),
        ("2 ** 0.5", "whole number"),
        *((text, "Use only") for text in ("", "abs(1)", "'a' * 3", "True", "1j", "1,5", "1 << 9")),
        pytest.param("(" * 240 + "1" + ")" * 240, "Use only", id="deep"),
    ],
)
def test_anything_else_is_refused(expression, words):
    with pytest.raises(Invalid, match=words):
        calculate(expression)


def test_time_is_told_in_the_zone():
    before = datetime.now(UTC).replace(microsecond=0)
    told = datetime.fromisoformat(current_time("asia/kolkata")["time"])
    assert told.utcoffset() == timedelta(hours=5, minutes=30)
    assert before <= told <= datetime.now(UTC)


@pytest.mark.parametrize(("zone", "words"), [("New York", "America/New_York"), ("../x", "IANA")])
def test_unknown_zone_gets_a_hint(zone, words):
    with pytest.raises(Invalid, match=words):
        current_time(zone)
