import asyncio
import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest
from flask import Flask, current_app
from pydantic import BaseModel
from sqlalchemy.exc import NoResultFound
from werkzeug import exceptions

from envoy_flask import (
    File,
    Forbidden,
    Invalid,
    NotFound,
    Result,
    Tool,
    ToolContext,
    ToolError,
    Uncertain,
    tool,
)
from envoy_flask.tools.running import ResultLimits, invoke, outcome_of

CTX = ToolContext(user="agent", call_id="c1")


class Order(BaseModel):
    id: int
    total: Decimal


@dataclass
class Note:
    text: str


def run(value, returns=None, access="write", **limits):
    """The outcome of a tool that returns `value`, or raises it if it is an exception."""

    def body():
        if isinstance(value, BaseException):
            raise value
        return value

    if returns is not None:
        body.__annotations__["return"] = returns
    return invoke(tool(body, access=access), CTX, {}, ResultLimits(**limits))


@pytest.mark.parametrize("access", ["read", "write"])
@pytest.mark.parametrize(
    ("error", "status", "kind"),
    [
        (Forbidden("Words"), "denied", "forbidden"),
        (Invalid("Words"), "failed", "invalid"),
        (NotFound("Words"), "failed", "not_found"),
        (ToolError("Words"), "failed", "error"),
        (NoResultFound("SELECT"), "failed", "not_found"),
        (exceptions.NotFound(), "failed", "not_found"),
    ],
)
def test_known_errors_have_their_own_outcome(error, status, kind, access):
    outcome = run(error, access=access)
    message = "Words" if isinstance(error, ToolError) else "Nothing was found."
    assert (outcome.status, outcome.result) == (status, {"error": message, "type": kind})
    assert json.loads(outcome.model_text) == outcome.result


@pytest.mark.parametrize("kind", [ValueError, SystemExit, asyncio.CancelledError, TimeoutError])
@pytest.mark.parametrize(("access", "status"), [("read", "failed"), ("write", "unknown")])
def test_other_errors_are_logged_and_masked(kind, access, status, caplog):
    outcome = run(kind("internal detail"), access=access)
    assert outcome.status == status
    assert "internal detail" not in repr(outcome)
    assert "internal detail" in caplog.text
    assert outcome.result["error"][-10:-2] in caplog.text


def test_tool_may_say_in_its_own_words_that_it_is_uncertain():
    written, read = run(Uncertain("Hung up")), run(Uncertain("Hung up"), access="read")
    assert (written.status, written.result) == ("unknown", {"error": "Hung up", "type": "unknown"})
    assert (read.status, read.result) == ("failed", {"error": "Hung up", "type": "error"})


def test_dict_with_an_error_fails_whatever_the_output_schema():
    own = {"error": "Sold out", "type": "stock", "left": 0}
    assert (run(own, Order).status, run(own, Order).result) == ("failed", own)
    assert run({"error": {"code": 7}}).result == {"error": '{"code": 7}', "type": "error"}
    assert run({"error": "No", "cause": object()}).status == "failed"
    assert run(Result({"error": "No"}, for_model="Fine")).model_text.startswith('{"error"')


def test_no_other_key_is_mistaken_for_envoys_own():
    value = {"error": None, "type": "forbidden", "files": ["/a"], "for_model": "x", "status": "no"}
    outcome = run(value)
    assert (outcome.status, outcome.result, outcome.files) == ("ok", value, ())
    assert json.loads(outcome.model_text) == value


def test_output_schema_shapes_any_object():
    row = SimpleNamespace(id=1, total=Decimal("9.50"), password_hash="x")
    assert run(row, Order).result == {"id": 1, "total": "9.50"}


@pytest.mark.parametrize(
    ("value", "returns"),
    [({"id": "x"}, Order), (object(), None), (Result(1), Result[Order]), (b"\xff", None)],
)
def test_broken_output_fails_a_read_and_warns_of_a_write(value, returns):
    assert run(value, returns, access="read").result["type"] == "error"
    written = run(value, returns)
    assert written.status == "ok"
    assert written.result == {"warning": written.warning}
    assert "do not repeat" in written.model_text


def test_result_that_contains_itself_is_broken_output():
    value = []
    value.append(value)
    assert run(value, access="read").status == "failed"


def test_model_gets_the_projection_and_the_card_everything():
    order = Order(id=1, total=2)
    outcome = run(Result(order, for_model={"id": 1}), Order | Result[Order])
    assert (outcome.result, outcome.model_text) == ({"id": 1, "total": "2"}, '{"id": 1}')


def test_async_tool_runs_in_the_app_context():
    @tool
    async def name(ctx: ToolContext) -> str:
        await asyncio.sleep(0)
        ctx.progress("Half\0way")
        return f"{current_app.name} {ctx.cancelled}"

    lines = []
    ctx = ToolContext(report=lines.append)
    ctx.stop.set()
    with Flask("host").app_context():
        assert invoke(name, ctx, {}).result == "host True"
    assert lines == ["Half\ufffdway"]


@pytest.mark.parametrize(
    ("value", "returns", "stored"),
    [
        ("a\0b\udc80", str, "a\ufffdb\ufffd"),
        ({"\0": [float("nan")]}, None, {"\ufffd": ["nan"]}),
        (("\udc80",), None, ["\ufffd"]),
        (Note("\0\udc80"), Note, {"text": "\ufffd\ufffd"}),
    ],
)
def test_what_a_database_refuses_is_replaced(value, returns, stored):
    assert run(value, returns, access="read").result == stored


def test_model_gets_the_head_and_tail_with_the_cut_marked():
    text = "HEAD" + "x" * 5000 + "TAIL"
    outcome = run(text, model_chars=200)
    assert outcome.result == text
    assert len(outcome.model_text) <= 200
    assert outcome.model_text.startswith("HEAD")
    assert outcome.model_text.endswith("TAIL")
    assert "characters cut" in outcome.model_text


@pytest.mark.parametrize("filler", ["x", "語", '"', "\x01"])
def test_oversized_result_is_cut_and_keeps_its_status(filler):
    big = filler * 9000
    for value, status in [([big], "ok"), ({"error": big}, "failed"), (Forbidden(big), "denied")]:
        outcome = run(value, stored_bytes=1000)
        assert outcome.status == status
        assert 500 < len(json.dumps(outcome.result, ensure_ascii=False).encode()) <= 1000
        assert "1,000 bytes" in outcome.warning


def test_files_get_a_safe_name_and_type():
    files = [File(b"1", "Image/PNG; q=1", "../up/a\r\n.png"), File(b"2", "x\r\ny", "..")]
    assert run(Result("Done", files=files)).files == (File(b"1", "image/png", "a.png"), File(b"2"))


def test_tool_may_return_only_a_file():
    outcome = run(File(b"1", "text/csv", "a.csv"), File)
    assert (outcome.status, outcome.files[0].name) == ("ok", "a.csv")
    assert "a.csv" in outcome.model_text


@pytest.mark.parametrize("file", [File("https://example.invalid/a"), File(Path("a.png")), "a.png"])
def test_file_by_reference_fails_a_read_and_says_to_inline_it(file):
    written = run(Result("Done", files=[file]))
    assert (written.status, written.files) == ("ok", ())
    assert "inline" in written.warning
    outcome = run(Result("Done", files=[file]), access="read")
    assert outcome.status == "failed"
    assert "inline" in outcome.model_text


def test_files_over_the_limit_are_left_out_with_a_warning():
    outcome = run(
        Result("Done", files=[File(b"123", name="a"), File(b"45", name="b")]), file_bytes=4
    )
    assert (outcome.status, [file.name for file in outcome.files]) == ("ok", ["a"])
    assert outcome.warning.endswith("4 bytes: b.")
    assert outcome.warning in outcome.model_text


def test_result_from_a_client_meets_the_same_table():
    locate = Tool.from_schema("locate", "", {}, output_schema={"type": "string"}, access="read")
    assert outcome_of(locate, "Here").result == "Here"
    assert outcome_of(locate, 7).status == "failed"
    assert outcome_of(locate, {"error": "No signal"}).result["error"] == "No signal"
