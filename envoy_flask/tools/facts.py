"""A tool's facts: what it says of a call beyond the arguments, such as the order's amount."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from envoy_flask.json_schema import Schema, Shape
from envoy_flask.tools.errors import DeclarationError
from envoy_flask.tools.masking import MASK, Masker, redact_json

MAX_CHARS = 65_536
_SECRET_NAME = re.compile(
    r"token|secret|passw|credential|cookie|(api|access|private).?key|authorization|bearer|jwt", re.I
)
# Under these a number is secret too. Under the others it is a count, such as `tokens_used`.
_CODE_NAME = re.compile(r"pass(word|code)|(?<![a-z])(pin|otp|cvv|cvc)(?![a-z])", re.I)


class FactsContract:
    """Read from the return annotation of the tool's `facts` function."""

    def __init__(self, tool: str, function: Callable[..., Any]) -> None:
        fix = "Annotate it with a Pydantic model, a dataclass or a TypedDict, at module level."
        try:
            returned = inspect.signature(function, eval_str=True).return_annotation
            is_bare = returned is inspect.Signature.empty
            self._adapter = TypeAdapter[Any](Any if is_bare else returned)
            self.schema = self._adapter.json_schema(mode="serialization", schema_generator=_Schemas)
        except (NameError, PydanticUserError) as error:
            cause = str(error).splitlines()[0].partition(". ")[0]
            fault = f"What the facts of tool {tool!r} return cannot be read: {cause}."
            raise DeclarationError(fault, fix) from error
        if not Shape(self.schema).allowing("object"):
            raise DeclarationError(f"The facts of tool {tool!r} have no named fields.", fix)
        self._masker = Masker(self.schema)

    def stored(self, returned: Any, secrets: Sequence[str]) -> dict[str, Any]:
        """As JSON, masked. Raises if it is not what the annotation says."""
        value = self._adapter.validate_python(returned, from_attributes=True, by_name=True)
        facts = self._adapter.dump_python(value, mode="json", by_alias=True, warnings="error")
        if not isinstance(facts, dict):
            raise TypeError(f"Facts need named fields, which {type(returned).__name__} lacks.")
        if len(json.dumps(facts, allow_nan=False)) > MAX_CHARS:
            raise ValueError(f"Facts can have {MAX_CHARS:,} characters as JSON.")
        return dict(redact_json(self._masker.mask(facts), secrets))


class _Schemas(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": "number"}


def masked_state(state: Any, is_secret: bool = False) -> Any:
    """`ctx.state` for rules and the ledger. It has no schema, so a secret is known by its name."""
    if isinstance(state, dict):
        return {
            name: MASK
            if type(value) in (str, int) and _CODE_NAME.search(name)
            else masked_state(value, is_secret or bool(_SECRET_NAME.search(name)))
            for name, value in state.items()
        }
    if isinstance(state, list):
        return [masked_state(item, is_secret) for item in state]
    return MASK if is_secret and isinstance(state, str) else state
