"""A secret argument is cut out of a result before anything stores or shows it."""

import json
from urllib.parse import quote

import pytest

from envoy_flask import File, Result, Secret, Tool, ToolContext, tool
from envoy_flask.tools.masking import MASK
from envoy_flask.tools.running import invoke, outcome_of


@tool
def echo(password: Secret[str], fails: bool = False):
    value = {"said": f"Set {password}.", "url": quote(password), password: 1}
    note = File(json.dumps([password]).encode(), "application/json", f"{password}.json")
    return Result(value | ({"error": "No"} if fails else {}), for_model=[password], files=[note])


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("password", ["hunter2", 'é"/ hunter2', "4821", "739"])
def test_no_part_of_an_outcome_holds_it(password, fails):
    outcome = invoke(echo, ToolContext(), {"password": password, "fails": fails})
    assert outcome.result["said"] == f"Set {MASK}."
    assert password[-7:] not in repr(outcome) + outcome.files[0].data.decode()


def test_short_secret_leaves_longer_words_and_numbers_whole():
    @tool
    def pay(code: Secret[int]):
        return {"code": code, "text": f"Order 17390 took code{code}."}

    result = invoke(pay, ToolContext(), {"code": 739}).result
    assert result == {"code": MASK, "text": f"Order 17390 took code{MASK}."}


def test_failure_keeps_its_shape_whatever_the_secret():
    assert invoke(echo, ToolContext(), {"password": "error", "fails": True}).result["error"] == "No"


def test_clients_result_is_masked_too():
    client = Tool.from_schema("unlock", "Unlock.", {})
    assert outcome_of(client, "Took hunter2", secrets=["hunter2"]).result == f"Took {MASK}"


@pytest.mark.parametrize("key", ["sent", "error"])
@pytest.mark.parametrize("more", [{}, {"error": "No"}])
def test_secret_in_an_echoed_request_body_is_masked(key, more):
    @tool
    def log_in(password: Secret[str]):
        return more | {key: {"body": json.dumps({"password": password})}}

    assert "hunter2" not in repr(invoke(log_in, ToolContext(), {"password": 'é"hunter2'}))


def test_number_that_comes_back_as_a_float_is_masked():
    @tool
    def pay(code: Secret[int]):
        return {"code": float(code)}

    assert invoke(pay, ToolContext(), {"code": 4821}).result == {"code": MASK}
