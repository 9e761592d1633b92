import pytest

from envoy_flask import tool
from envoy_flask.tools.errors import DeclarationError

OVER = {"field": "args.dollars", "op": ">", "value": 5}


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ({"when": [OVER]}, "ask or deny"),
        ({"aprover": "finance"}, "aprover"),
        ({"when": [OVER | {"field": "args.euros"}], "deny": True}, "no field args.euros"),
        ({"when": [OVER | {"value": None}], "deny": True}, "nothing to compare"),
        ({"when": [{"count": True, "op": ">", "value": 1}], "deny": True}, "count"),
    ],
)
def test_mistake_is_found_as_the_tool_is_declared(rule, fault):
    with pytest.raises(DeclarationError, match=fault):

        @tool(default_rules={"large": rule})
        def pay(dollars: int) -> None:
            """Pay."""
