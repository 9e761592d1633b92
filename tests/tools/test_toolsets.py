import pytest

from envoy_flask import Toolset
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.toolsets import ToolsetError, resolve


def lookup(**includes):
    return {k: Toolset(k, tools=[k, "shared"], include=keys) for k, keys in includes.items()}.get


def test_tools_come_in_order_and_once():
    diamond = lookup(a=["b", "c"], b=["d"], c=["d"], d=[])
    assert resolve("a", diamond) == ["a", "shared", "b", "d", "c"]


@pytest.mark.parametrize(
    ("includes", "words"),
    [
        ({"a": ["b"], "b": ["c"], "c": ["b"]}, ": b → c → b."),
        ({"a": ["a"]}, ": a → a."),
        ({"a": ["b"], "b": ["gone"]}, "'b' includes 'gone'"),
        ({}, "no toolset 'a'"),
    ],
)
def test_cycle_or_unknown_key_is_named(includes, words):
    with pytest.raises(ToolsetError, match=words):
        resolve("a", lookup(**includes))


def test_long_chain_of_includes_resolves():
    chain = {f"t{n}": [f"t{n + 1}"] * 2 for n in range(2000)}
    assert len(resolve("t0", lookup(**chain, t2000=[]))) == 2002


@pytest.mark.parametrize(
    ("key", "fields", "words"),
    [
        ("a/b", {}, "ASCII"),
        ("a", {"include": "basics"}, "in a list"),
        ("a", {"tools": [print]}, "@tool"),
        ("a", {"include": [Toolset("b")]}, "by their keys"),
    ],
)
def test_mistake_in_a_toolset_names_its_fix(key, fields, words):
    with pytest.raises(DeclarationError, match=words):
        Toolset(key, **fields)
