"""A tool's contract read from the annotations of its body, through Pydantic."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pydantic
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails, to_jsonable_python

from envoy_flask.exact_json import holds_long_number
from envoy_flask.json_schema import Schema, Shape, objects_in, rewritten
from envoy_flask.tools.blocks import Table
from envoy_flask.tools.context import ToolContext
from envoy_flask.tools.contracts.base import Contract, changed_since_stored, invalid_arguments
from envoy_flask.tools.contracts.parsing import unknown_keys, unrounded
from envoy_flask.tools.contracts.signatures import open_parameters, without_partials
from envoy_flask.tools.errors import DeclarationError, Invalid
from envoy_flask.tools.masking import PYDANTIC_SECRETS, redact
from envoy_flask.tools.results import File, Result

# Fields are prefixed so that an argument may be called `json`, `schema` or `model_name`.
PREFIX = "arg_"
MAX_DECIMAL_DIGITS = 1000
# From Pydantic 2.12.
_CAN_FORBID_NESTED = "extra" in inspect.signature(BaseModel.model_validate_json).parameters


class AnnotatedContract(Contract):
    """`bodies` is the body, then those it overrides: `**rest` takes over their arguments."""

    def __init__(self, tool: str, bodies: Sequence[Callable[..., Any]]) -> None:
        self._body = bodies[0]
        parameters = _parameters(tool, bodies)
        self._context_names = [p.name for p in parameters if _is_context(p)]
        try:
            self._model = _model(tool, [p for p in parameters if not _is_context(p)])
            returned = _value_type(_hints(tool, self._body).get("return", Any))
            self._output: TypeAdapter[Any] = TypeAdapter(returned)
            schema = self._model.model_json_schema(schema_generator=_Schemas)
            output = self._output.json_schema(mode="serialization", schema_generator=_Schemas)
        except PydanticUserError as error:
            raise DeclarationError(
                f"Tool {tool!r} has an annotation that JSON cannot carry: "
                f"{error.message.splitlines()[0].partition('. ')[0].rstrip('.')}.",
                "Use plain types, dataclasses or Pydantic models.",
            ) from error
        _require_round_trip(tool, self._model)
        schema.pop("title", None)
        schema = _without_secret_defaults(schema)
        super().__init__(schema, output or None)
        # Nested models drop unknown keys by default, which would turn a typo into a default.
        self._closed = not any(
            "properties" in part and part.get("additionalProperties") for part in objects_in(schema)
        )

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        if holds_long_number(given):
            given = unrounded(given, Shape(self._number_types))
        stored = _as_json(self._validate(given))
        # Find out now, before anyone is asked to approve a call that could never run.
        self.load(stored)
        return stored

    def load(self, stored: dict[str, Any]) -> dict[str, Any]:
        values = self._validate(stored)
        if _as_json(values) != stored:
            raise changed_since_stored()
        return {field.removeprefix(PREFIX): value for field, value in values}

    def call(self, ctx: ToolContext, values: dict[str, Any]) -> Any:
        return self._body(**values, **dict.fromkeys(self._context_names, ctx))

    def dump(self, returned: Any) -> Any:
        value = self._output.validate_python(returned, from_attributes=True, by_name=True)
        return self._output.dump_python(value, mode="json", by_alias=True, warnings="error")

    @cached_property
    def _number_types(self) -> Schema:
        return self._model.model_json_schema(schema_generator=_NumberTypes)

    def _validate(self, given: dict[str, Any]) -> BaseModel:
        schema = self.input_schema
        options: dict[str, Any] = {}
        if self._closed and _CAN_FORBID_NESTED:
            options["extra"] = "forbid"
        elif self._closed and (unknown := list(unknown_keys(given, Shape(schema)))):
            raise invalid_arguments((path, "Unknown key") for path in unknown)
        try:
            return self._model.model_validate_json(json.dumps(given), **options)
        except ValidationError as error:
            faults = error.errors(include_url=False, include_input=False)
            raise invalid_arguments((f["loc"], self._explain(f, given)) for f in faults) from None

    def _explain(self, fault: ErrorDetails, given: dict[str, Any]) -> str:
        if fault["type"] == "extra_forbidden":
            return "Unknown key"
        secrets = self.masker.secrets({key: given.get(str(key)) for key in fault["loc"][:1]})
        # These are the messages that Pydantic builds from the input or a validator's words.
        if secrets and {"error", "tag"} & set(fault.get("ctx", ())):
            return "The value is not accepted"
        return redact(fault["msg"], secrets) if "ctx" not in fault else fault["msg"]


class _Schemas(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        # A title that repeats the field's name costs tokens and tells the model nothing.
        return False

    def json_or_python_schema(self, schema: Any) -> Schema:
        made = super().json_or_python_schema(schema)
        # Unlike SecretStr, pydantic.Secret[T] leaves no mark in its JSON Schema.
        serializer = schema.get("serialization", {}).get("function")
        secret = getattr(serializer, "__name__", "") == "_serialize_secret"
        return {**made, "writeOnly": True} if secret else made


class _NumberTypes(GenerateJsonSchema):
    """The schema for `unrounded`, from the types alone, whatever a field tells the model."""

    def generate_inner(self, schema: Any) -> Schema:
        return super().generate_inner({key: schema[key] for key in schema if key != "metadata"})

    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": "exact"}

    def int_schema(self, schema: Any) -> Schema:
        return {"type": "exact"}

    def float_schema(self, schema: Any) -> Schema:
        return {"type": "float"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


def _without_secret_defaults(schema: Schema) -> Any:
    """The schema goes to the model, and the default of a secret is a secret."""

    def cleared(part: Schema) -> Schema:
        if "default" in part and Shape(schema, [part]).is_secret:
            del part["default"]
        return part

    return rewritten(schema, cleared)


def _hints(tool: str, body: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(without_partials(body), include_extras=True)
    except (NameError, TypeError) as error:
        raise DeclarationError(
            f"The annotations of tool {tool!r} cannot be read: {error}.",
            "Declare a plain function, and define or import its types above it at module level.",
        ) from error


def _parameters(tool: str, bodies: Sequence[Callable[..., Any]]) -> list[inspect.Parameter]:
    hints = _hints(tool, bodies[0])
    found: dict[str, inspect.Parameter] = {}
    for parameter in open_parameters(bodies[0]):
        name = parameter.name
        if parameter.kind is parameter.VAR_KEYWORD and bodies[1:]:
            found = {p.name: p for p in _parameters(tool, bodies[1:])} | found
        elif parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DeclarationError(
                f"Tool {tool!r} takes {name!r} by position or in any number.",
                "Name each argument, or build the tool with Tool.from_schema.",
            )
        elif name in hints or name == "ctx":
            found[name] = parameter.replace(annotation=hints.get(name, ToolContext))
        else:
            raise DeclarationError(
                f"Argument {name!r} of tool {tool!r} has no type.",
                f"Annotate it, as in `{name}: str`.",
            )
    return list(found.values())


def _is_context(parameter: inspect.Parameter) -> bool:
    # By name too: whatever its annotation, the model must never be the one to supply `ctx`.
    annotation = parameter.annotation
    return parameter.name == "ctx" or ToolContext in (annotation, *get_args(annotation))


def _model(tool: str, parameters: list[inspect.Parameter]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for parameter in parameters:
        annotation, default = parameter.annotation, parameter.default
        if default is None:
            annotation = Union[annotation, None]  # noqa: UP007
        fields[PREFIX + parameter.name] = (
            annotation,
            ... if default is parameter.empty else default,
        )
    config = ConfigDict(
        extra="forbid",
        validate_default=True,
        alias_generator=lambda field: field.removeprefix(PREFIX),
    )
    return pydantic.create_model(tool, __config__=config, **fields)


def _require_round_trip(tool: str, model: type[BaseModel]) -> None:
    """Arguments are stored as they are dumped, so each field must dump as it was given."""
    for part in objects_in(model.__pydantic_core_schema__):
        if part.get("type") in ("model-fields", "typed-dict"):
            fields = part["fields"]
        elif part.get("type") == "dataclass-args":
            fields = {field["name"]: field for field in part["fields"]}
        else:
            continue
        for name, field in fields.items():
            read_as = field.get("validation_alias", name)
            renamed = isinstance(read_as, str) and read_as != field.get("serialization_alias", name)
            if renamed or field.get("serialization_exclude"):
                raise DeclarationError(
                    f"The field {name.removeprefix(PREFIX)!r} of tool {tool!r} is excluded or "
                    "renamed when dumped, so its card would not show what runs.",
                    "Use `alias` to rename it, or Secret[...] to hide it.",
                )


def _value_type(annotation: Any) -> Any:
    """The type of the value alone, where the annotation is or allows a `Result`."""
    if annotation in (Result, File, Table):
        return Any
    if get_origin(annotation) is Result:
        return get_args(annotation)[0]
    if get_origin(annotation) in (Union, UnionType):
        return Union[tuple(map(_value_type, get_args(annotation)))]  # noqa: UP007
    return annotation


def _as_json(values: BaseModel) -> dict[str, Any]:
    options: dict[str, Any] = {"by_alias": True, "round_trip": True, "warnings": False}
    return dict(_faithful(values.model_dump(mode="json", **options), values.model_dump(**options)))


def _faithful(dumped: Any, value: Any) -> Any:
    """Undo what a JSON dump loses: it stars out secrets, nulls NaN and shuffles sets."""
    if isinstance(value, PYDANTIC_SECRETS):
        return to_jsonable_python(value.get_secret_value())
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid("The arguments hold NaN or an infinite number. Use finite numbers.")
    if isinstance(value, Decimal) and dumped == str(value):
        return _written_out(value)
    if isinstance(value, Mapping) and isinstance(dumped, dict) and len(value) == len(dumped):
        return dict(zip(dumped, map(_faithful, dumped.values(), value.values()), strict=True))
    if isinstance(dumped, list) and isinstance(value, set | frozenset):
        hidden = any(isinstance(item, PYDANTIC_SECRETS) for item in value)
        return sorted(map(_faithful, dumped, value) if hidden else dumped, key=json.dumps)
    if isinstance(dumped, list) and isinstance(value, Sequence) and len(value) == len(dumped):
        return list(map(_faithful, dumped, value))
    return dumped


def _written_out(number: Decimal) -> str:
    """Avoid exponents, so that an approver sees 9000 dollars and not 9E+3."""
    if not number.is_finite() or abs(number.adjusted()) > MAX_DECIMAL_DIGITS:
        raise Invalid(f"A number must be finite, with at most {MAX_DECIMAL_DIGITS:,} digits.")
    return f"{number:f}"
