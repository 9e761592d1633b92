import json
from functools import partial, update_wrapper, wraps

import pytest

from envoy_flask import Invalid, ToolContext, tool
from envoy_flask.providers.http.reply import call_request
from envoy_flask.tools.errors import DeclarationError


def orders(company: str, status: str) -> str:
    """List orders."""
    return f"{company} {status}"


def logged(fn):
    return wraps(fn)(lambda *args, **kwargs: fn(*args, **kwargs))


def run(declared, raw):
    return declared.contract.call(ToolContext(user="ann"), declared.load(declared.validate(raw)))


@pytest.mark.parametrize(
    "body",
    [
        update_wrapper(partial(orders, company="birch"), orders),
        update_wrapper(partial(orders, "birch"), orders),
        partial(orders, company="birch"),
        partial(logged(orders), company="birch"),
        partial(tool(orders), "birch"),
        logged(update_wrapper(partial(orders, company="birch"), orders)),
    ],
)
def test_model_cannot_set_what_a_partial_binds(body):
    bound = tool(body)
    assert (bound.name, bound.description) == ("orders", "List orders.")
    assert "birch" not in json.dumps(bound.input_schema)
    assert run(bound, {"status": "open"}) == "birch open"
    with pytest.raises(Invalid, match="company"):
        bound.validate({"status": "open", "company": "oak"})


@pytest.mark.parametrize("kind", [lambda fn: fn, logged, classmethod])
def test_tool_on_a_method_gets_advice_that_works(kind):
    class Desk:
        company = "birch"

        @kind
        def orders(self, status: str) -> str:
            return f"{self.company} {status}"

    with pytest.raises(DeclarationError, match=r"tool\(your_object.orders\)"):
        tool(vars(Desk)["orders"])
    assert run(tool(Desk().orders), {"status": "open"}) == "birch open"


def test_whole_arguments_in_a_json_string_are_decoded_as_strictly():
    plain = '{"company": "oak", "status": "open"}'
    assert run(tool(orders), json.dumps(plain)) == "oak open"
    assert call_request("1", "orders", json.dumps(plain), cut_off=False).arguments == plain
    with pytest.raises(Invalid, match="twice"):
        run(tool(orders), json.dumps('{"company": "oak", "company": "elm"}'))
    with pytest.raises(Invalid, match="JSON object"):
        run(tool(orders), '"oak"')
