"""A tool's contract given as JSON Schema, for tools that are built at run time."""

import copy
import json
from collections.abc import Callable
from typing import Any, cast

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from pydantic_core import to_jsonable_python
from referencing import Registry
from referencing.exceptions import Unresolvable

from envoy_flask.exact_json import holds_long_number
from envoy_flask.json_schema import REFERENCES, Schema, Shape, look_up, objects_in
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.contracts import patterns
from envoy_flask.tools.contracts.base import Contract, changed_since_stored, invalid_arguments
from envoy_flask.tools.contracts.parsing import unrounded
from envoy_flask.tools.errors import DeclarationError, Invalid

Body = Callable[[ToolContext, dict[str, Any]], Any]

# With any of these at the top, `properties` is not the whole list of arguments.
OPENING = {
    *("additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas"),
    *("allOf", "anyOf", "oneOf", "if", "$ref"),
}

_PATTERN_CHECKER = FormatChecker(())
_PATTERN_CHECKER.checks("regex", regex.error)(
    lambda text: not isinstance(text, str) or bool(regex.compile(text))
)


class SchemaContract(Contract):
    def __init__(
        self, tool: str, input_schema: Schema, output_schema: Schema | None, body: Body | None
    ) -> None:
        if not isinstance(input_schema, dict) or input_schema.get("type", "object") != "object":
            raise DeclarationError(
                f"The input schema of tool {tool!r} does not describe an object.",
                'Give {"type": "object", "properties": {...}}.',
            )
        schema = {"type": "object", **copy.deepcopy(input_schema)}
        if "properties" in schema and not OPENING & set(schema):
            schema["additionalProperties"] = False
        self._input = _validator(tool, "input", schema)
        self._output = None if output_schema is None else _validator(tool, "output", output_schema)
        self._body = body
        super().__init__(schema, output_schema)

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        schema, is_long = self.input_schema, holds_long_number(given)
        try:
            return self._check(unrounded(given, Shape(schema)) if is_long else given)
        except TimeoutError as error:
            raise Invalid(str(error)) from None

    def _check(self, given: dict[str, Any]) -> dict[str, Any]:
        with patterns.time_limit():
            if faults := list(self._input.iter_errors(given)):
                raise invalid_arguments((fault.path, self._explain(fault)) for fault in faults)
            filled = self._with_defaults(given, self.input_schema)
            # JSON Schema does not promise that a default is valid beside the other values.
            return dict(filled) if self._input.is_valid(filled) else given

    def load(self, stored: dict[str, Any]) -> dict[str, Any]:
        if self.check(stored) != stored:
            raise changed_since_stored()
        return copy.deepcopy(stored)

    def call(self, ctx: ToolContext, values: dict[str, Any]) -> Any:
        if self._body is None:
            raise TypeError("This tool has no body: the API's client runs it.")
        return self._body(ctx, values)

    def dump(self, returned: Any) -> Any:
        value = to_jsonable_python(returned)
        if self._output is not None:
            try:
                with patterns.time_limit():
                    self._output.validate(value)
            except TimeoutError as error:
                raise ValidationError(str(error)) from None
        return value

    def _with_defaults(self, value: Any, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return value
        if "$ref" in schema:
            value = self._with_defaults(value, look_up(self.input_schema, schema["$ref"]))
        if isinstance(value, list):
            return [self._with_defaults(item, schema.get("items")) for item in value]
        if not isinstance(value, dict):
            return value
        filled = dict(value)
        for key, inner in schema.get("properties", {}).items():
            if key not in filled and self._has_default(inner):
                filled[key] = copy.deepcopy(inner["default"])
            if key in filled:
                filled[key] = self._with_defaults(filled[key], inner)
        return filled

    def _has_default(self, schema: Any) -> bool:
        # `{"type": "string", "default": null}` is a common way to say "optional".
        return (
            isinstance(schema, dict)
            and "default" in schema
            and self._input.evolve(schema=schema).is_valid(schema["default"])
        )

    def _explain(self, fault: ValidationError) -> str:
        # The library's other messages quote the value.
        if self.masker.has_secrets and fault.validator not in ("required", "additionalProperties"):
            return f"Does not satisfy {json.dumps({str(fault.validator): fault.validator_value})}"
        return fault.message


def _validator(tool: str, side: str, schema: Schema) -> Validator:
    subject = f"The {side} schema of tool {tool!r}"
    try:
        json.dumps(schema, allow_nan=False)
        dialect: Any = validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema, format_checker=_PATTERN_CHECKER)
        schema = copy.deepcopy(schema)
        for part in objects_in(schema):
            if isinstance(part.get("$schema"), str):
                # The library would go back to its own class for this part.
                del part["$schema"]
            for keyword in REFERENCES:
                if isinstance(part.get(keyword), str):
                    look_up(schema, part[keyword])
    except Unresolvable as error:
        raise DeclarationError(
            f"{subject} refers to {error.ref!r}, which it does not contain.",
            "Envoy fetches no schemas: copy the definition into `$defs`.",
        ) from None
    except (SchemaError, TypeError, ValueError) as error:
        reason = error.message if isinstance(error, SchemaError) else error
        raise DeclarationError(
            f"{subject} is not valid JSON Schema: {reason}.", "Correct the schema."
        ) from None
    # Without a registry of its own, the library would fetch references over the network.
    return cast(Validator, patterns.with_safe_patterns(dialect)(schema, registry=Registry()))
