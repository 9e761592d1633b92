"""Reading the `mcpServers` file, and naming what it yields."""

import json
import re

import pytest
from envoy_flask_mcp import names
from envoy_flask_mcp.config import read_servers
from hypothesis import given, seed
from hypothesis import strategies as st


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        path = tmp_path / "mcp.json"
        is_text = isinstance(content, str)
        path.write_text(content if is_text else json.dumps({"mcpServers": content}), "utf-8")
        return read_servers(path)

    return write_and_read


def test_comments_trailing_commas_and_a_bom_are_fine(read):
    [server], problems = read("""\ufeff{ // ours
        "mcpServers": { /* one */
            "docs": {"type": "http", "url": "https://example.com/a//b/*c*/,}", "icon": 1,},
            "old": {"command": "old", "disabled": true},
        },
    }""")
    assert (server.entry.url, problems) == ("https://example.com/a//b/*c*/,}", [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"mcpServers":\n {oops', "is not valid JSON: line 2"),
        ("", "is not valid JSON"),
        ("[]", 'has no "mcpServers"'),
        ('{"mcpServers": {"a": {}, "a": {}}}', "Duplicate key"),
    ],
)
def test_unreadable_file_is_explained(read, text, words):
    servers, [problem] = read(text)
    assert not servers
    assert words in problem


def test_missing_file_is_named(tmp_path):
    assert "absent.json cannot be read" in read_servers(tmp_path / "absent.json")[1][0]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("text", "not an object"),
        ({}, "either `command` or `url`"),
        ({"url": "ftp://marker@example.com"}, "must begin with https://"),
        ({"type": "sse", "url": "https://example.com"}, "`type`"),
        ({"command": "x", "args": "marker"}, "`args`"),
        ({"command": "x", "envoy": {"concent": "never"}}, "`envoy.concent`"),
        ({"command": "x", "Envoy": {"roles": ["marker"]}}, "`Envoy`"),
        ({"command": "x", "consent": "always"}, "`consent`: it belongs inside `envoy`"),
        ({"command": "x", "blockedTools": ["marker"]}, "`blockedTools`"),
        ({"command": "x", "disabled": "marker"}, "`disabled`"),
        ({"command": "x", "disabledTools": "marker"}, "`disabledTools`"),
        ({"command": "x", "roles": ["a"], "envoy": {"roles": ["b"]}}, "`roles` is given twice"),
        ({"command": "x", "envoy": {"roles": []}}, "`envoy.roles`"),
        ({"command": "x", "envoy": {"tools": {"t": {"consent": False}}}}, "tools.t.consent"),
        ({"command": "x", "env": {"A": "${NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE, which is not"),
        ({"command": "x", "args": ["${ENVOY_SECRET_KEY}"]}, "go to no server"),
    ],
)
def test_unsound_server_costs_only_itself(read, entry, words):
    [server], [problem] = read({"bad": entry, "good": {"command": "x"}})
    assert server.name == "good"
    assert words in problem
    assert "marker" not in problem


@pytest.mark.parametrize("off", [{"disabled": "true"}, {"disabled": 1}, {"enabled": False}])
def test_server_is_off_however_that_is_written(read, off):
    assert read({"a": {"command": "${NOT_SET_ANYWHERE}"} | off}) == ([], [])


def test_roles_beside_the_command_hold(read):
    [server], _ = read({"a": {"command": "x", "roles": ["finance"]}})
    assert server.entry.envoy.of_tool("any").roles == {"finance"}


@pytest.mark.parametrize("key", ["roles", "envoy", "disabledMcpServers"])
def test_rule_outside_the_servers_withholds_them_all(read, key):
    servers, [problem] = read(json.dumps({key: ["a"], "mcpServers": {"a": {"command": "x"}}}))
    assert (servers, f"`{key}`" in problem) == ([], True)


def test_references_are_filled_in_and_secret_ones_remembered(read, monkeypatch):
    monkeypatch.setenv("DOCS_TOKEN", "marker-token")
    [server], _ = read({"a": {"command": "x", "args": ["-t${DOCS_TOKEN}", "${NO_SUCH:-plain}", 5]}})
    assert server.entry.args == ["-tmarker-token", "plain", "5"]
    assert server.redact("marker-token plain") == "[hidden] plain"


def test_password_in_an_address_is_a_secret_under_any_name(read):
    [server], _ = read({"a": {"command": "x", "env": {"DB": "postgres://app:marker-word@db/x"}}})
    assert server.redact("No route to app:marker-word@db") == "No route to app:[hidden]@db"


def test_plain_names_stay_readable_and_altered_ones_never_change():
    assert names.toolset_key("my.docs") == "mcp-my.docs"
    assert names.tool_name("time", "convert_time") == "time__convert_time"
    assert names.tool_name("fs", "files.read") == "fs__files_read-601e4eb6"


def test_lookalike_names_stay_apart():
    altered = names.tool_name("a", "b.c").removeprefix("a__")
    pairs = [("a", "b.c"), ("a", "b_c"), ("a", altered), ("a__b", "c"), ("a", "b__c")]
    pairs += [("a_", "b"), ("a", "_b"), ("a", "x" * 70 + "1"), ("a", "x" * 70 + "2")]
    assert len({names.tool_name(*pair) for pair in pairs}) == len(pairs)


@seed(1)
@given(st.text(max_size=90), st.text(max_size=90))
def test_every_name_is_legal(server, tool):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", names.tool_name(server, tool))
    assert re.fullmatch(r"mcp-[A-Za-z0-9_.-]{1,60}", names.toolset_key(server))
