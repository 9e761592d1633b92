import itertools
import json
import uuid
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from envoy_flask import Invalid, Tool, ToolContext, tool
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.running import invoke

CTX = ToolContext(user="agent")


class Speed(Enum):
    FAST = "fast"


@dataclass
class Line:
    sku: str
    weight: float = 1


@tool
def ship(
    amount: Decimal, on: date | None = None, speed: Speed = Speed.FAST, lines: tuple[Line, ...] = ()
):
    return repr((amount, on, speed, lines))


@tool
def echo(value: Any = None):
    return {"value": value}


def test_stored_arguments_are_coerced_and_hold_the_defaults():
    stored = ship.validate('{"amount": 9.5, "lines": [{"sku": "a"}]}')
    assert stored == {
        "amount": "9.5",
        "on": None,
        "speed": "fast",
        "lines": [{"sku": "a", "weight": 1.0}],
    }
    expected = (Decimal("9.5"), None, Speed.FAST, (Line("a", 1.0),))
    assert invoke(ship, CTX, stored).result == repr(expected)


def test_decimal_is_stored_without_an_exponent():
    assert ship.validate({"amount": "9e3"})["amount"] == "9000"


@pytest.mark.parametrize("raw", ["", "  ", "{}"])
def test_nothing_means_no_arguments(raw):
    assert echo.validate(raw) == {"value": None}


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        ('{"amount": 9', "not valid JSON"),
        ("[1]", "JSON object"),
        ("null", "JSON object"),
        ("{}", "amount: Field required"),
        ('{"amount": 1, "amount": 900}', "twice"),
        ('{"amount": 1, "ctx": {}}', "ctx: Unknown key"),
        ('{"amount": 1, "arg_amount": 5}', "arg_amount: Unknown key"),
        ('{"amount": 1, "lines": [{"sku": "a", "wieght": 2}]}', "lines.0.wieght"),
        ('{"amount": NaN}', "NaN"),
        ('{"amount": 1e999}', "infinite"),
        ('{"amount": "NaN"}', "finite"),
        ('{"amount": "1e999999999"}', "1,000 digits"),
        ('{"amount": 1, "lines": [{"sku": "a", "weight": "inf"}]}', "infinite"),
        ('{"amount": 1, "lines": [{"sku": "\\u0000"}]}', "NUL"),
        ('{"amount": 1, "\\ud800": 1}', "surrogate"),
        pytest.param('{"amount": ' + "9" * 5000 + "}", "cannot carry", id="huge"),
        pytest.param('{"amount": ' + "[" * 64 + "]" * 64 + "}", "limit of 64", id="deep"),
        pytest.param('{"amount": ' + "[" * 100_000, "limit of 64", id="bottomless"),
        ({"amount": object()}, "cannot carry"),
    ],
)
def test_bad_arguments_are_refused_in_words(raw, words):
    with pytest.raises(Invalid, match=words):
        ship.validate(raw)


def test_model_that_allows_extra_keys_keeps_them():
    class Tags(BaseModel):
        model_config = ConfigDict(extra="allow")
        name: str

    @tool
    def label(tags: Tags): ...

    assert label.validate({"tags": {"name": "a", "b": 1}}) == {"tags": {"name": "a", "b": 1}}
    with pytest.raises(Invalid):
        label.validate({"tags": {"name": "a"}, "b": 1})


def test_default_factory_runs_once():
    @tool
    def stamp(token: uuid.UUID = Field(default_factory=uuid.uuid4)):  # noqa: B008
        return token

    stored = stamp.validate("")
    assert invoke(stamp, CTX, stored).result == stored["token"]


@pytest.mark.parametrize("options", [{"exclude": True}, {"serialization_alias": "from"}])
def test_field_that_the_card_could_not_show_is_refused_at_load(options):
    class Transfer(BaseModel):
        to: str = Field(default="savings", **options)

    def move(transfer: Transfer): ...

    with pytest.raises(DeclarationError, match="would not show what runs"):
        tool(move)


def test_sets_are_stored_in_one_order():
    @tool
    def pick(names: set[str]): ...

    assert pick.validate({"names": list("dbecab")}) == {"names": list("abcde")}


def test_validator_that_keeps_changing_a_value_never_runs():
    ran = []

    @tool
    def pay(amount: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]):
        ran.append(amount)

    with pytest.raises(Invalid, match="other values than those stored"):
        pay.validate({"amount": 9})
    assert invoke(pay, CTX, {"amount": 900}).result["type"] == "invalid"
    assert not ran


def test_tool_that_gained_an_argument_since_approval_does_not_run():
    @tool
    def pay(amount: int, twice: bool = True): ...

    assert invoke(pay, CTX, {"amount": 9}).status == "failed"


def test_validator_that_crashes_is_masked(caplog):
    @tool
    def pay(amount: Annotated[int, AfterValidator(lambda _: {}["internal"])]): ...

    with pytest.raises(Invalid, match="reference") as caught:
        pay.validate({"amount": 9})
    assert "internal" not in str(caught.value)
    assert "internal" in caplog.text


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(JSON)
def test_whatever_is_accepted_runs_unchanged(value):
    try:
        stored = echo.validate({"value": value})
    except Invalid:
        return
    assert invoke(echo, CTX, json.loads(json.dumps(stored))).result == {"value": value}


SEARCH = {
    "type": "object",
    "properties": {
        "query": {"type": "string"},
        "limit": {"type": "integer", "default": 10},
        "cursor": {"type": "string", "default": None},
        "page": {"$ref": "#/$defs/page"},
    },
    "required": ["query"],
    "$defs": {"page": {"properties": {"size": {"default": 5}}}},
}


def test_tool_from_a_schema_is_validated_like_any_other():
    search = Tool.from_schema("search", "", SEARCH, lambda ctx, args: args, access="read")
    stored = search.validate('{"query": "a", "page": {}}')
    assert stored == {"query": "a", "limit": 10, "page": {"size": 5}}
    assert invoke(search, CTX, stored).result == stored
    assert not search.runs_on_client
    for raw, words in [("{}", "required"), ('{"query": 1}', "query"), ('{"query":"","x":1}', "x")]:
        with pytest.raises(Invalid, match=words):
            search.validate(raw)


def test_body_cannot_change_the_stored_arguments():
    search = Tool.from_schema("search", "", SEARCH, lambda ctx, args: args["page"].clear())
    stored = search.validate({"query": "a", "page": {}})
    invoke(search, CTX, stored)
    assert stored["page"] == {"size": 5}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "array"}, "an object"),
        ({"properties": {"a": {"type": "text"}}}, "not valid JSON Schema"),
        ({"properties": {"a": {"pattern": "("}}}, "not valid JSON Schema"),
        ({"properties": {"a": {"$ref": "#/$defs/a"}}}, "does not contain"),
        ({"properties": {"a": {"$ref": "urn:example:elsewhere"}}}, "fetches no schemas"),
    ],
)
def test_bad_schema_is_refused_at_load(schema, words):
    with pytest.raises(DeclarationError, match=words):
        Tool.from_schema("search", "", schema)


def test_reference_to_a_file_is_never_read(tmp_path):
    (tmp_path / "a.json").write_text("{}")
    schema = {"properties": {"a": {"$ref": (tmp_path / "a.json").as_uri()}}}
    with pytest.raises(DeclarationError, match="fetches no schemas"):
        Tool.from_schema("search", "", schema)


def test_only_the_first_faults_are_listed():
    with pytest.raises(Invalid, match="and 490 more"):
        echo.validate(dict(zip(map(str, range(500)), itertools.repeat(1))))
