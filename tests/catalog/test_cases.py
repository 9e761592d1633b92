from envoy_flask import exact_json
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import CaseDefinition
from envoy_flask.catalog.exchange import edits_from, to_toml

LONG = "0.12345678901234567890123"
RESULTS = [
    None,
    "Paid.",
    "a\r\nb \ud800",
    {"note": None, "rows": [None, 1]},
    {"total": exact_json.number(LONG)},
    {"inner": {"a": 1}, "after": True},
    {},
    10**30,
]


def test_any_result_survives_a_file():
    results = [{"tool": "find", "arguments": {"id": each}, "result": each} for each in RESULTS]
    calls = [{"tool": "find", "arguments": {"id": None}}]
    case = CaseDefinition(assistant="a", messages=["Hi"], results=results, expect={"calls": calls})
    text = to_toml(Configuration("north", 0, None, {}, {}, {}, {}, {}, {"late": case}))
    [edit] = edits_from(text.encode())
    assert exact_json.dumps(edit.parse().model_dump()["results"]) == exact_json.dumps(results)
    assert edit.parse() == case
    assert LONG in text
    assert 'result = "Paid."' in text
