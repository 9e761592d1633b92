"""Declaring a tool: the `Tool` class, the `tool` decorator and `Tool.from_schema`.

Whether a call may run is decided in `gate.py`, and `running.py` runs it.
"""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, ParamSpec, TypedDict, TypeVar, Unpack, overload

from envoy_flask.json_schema import Schema, Shape
from envoy_flask.text import storable
from envoy_flask.tools import linting
from envoy_flask.tools.blocks import Block
from envoy_flask.tools.context import Ask, ToolContext
from envoy_flask.tools.contracts.annotated import AnnotatedContract
from envoy_flask.tools.contracts.base import Contract
from envoy_flask.tools.contracts.parsing import (
    check_storable,
    decode_nested,
    parse_arguments,
    without_idle_nulls,
)
from envoy_flask.tools.contracts.schemas import Body, SchemaContract
from envoy_flask.tools.contracts.signatures import is_unbound_method, without_partials
from envoy_flask.tools.credentials import Credential
from envoy_flask.tools.default_rules import DefaultRule, read_defaults
from envoy_flask.tools.errors import DeclarationError, Invalid, log_fault
from envoy_flask.tools.facts import FactsContract
from envoy_flask.tools.fields import Kinds, kinds_of
from envoy_flask.tools.masking import redact
from envoy_flask.tools.rules import Rule
from envoy_flask.tools.safeguards import Safeguards, safeguards_of

P = ParamSpec("P")
R = TypeVar("R")


class Declarations(TypedDict, total=False):
    access: Literal["read", "write"]
    permit: Callable[[ToolContext], bool] | Callable[[], bool] | None
    consent: Literal["never", "always"] | Callable[[ToolContext, dict[str, Any]], bool | Ask]
    summary: Callable[[dict[str, Any]], str] | None
    public: bool
    serial: bool | Callable[[ToolContext, dict[str, Any]], object]
    timeout: float
    facts: Callable[[ToolContext, dict[str, Any]], object] | None
    default_rules: Mapping[str, Mapping[str, Any]]
    preview: Callable[[ToolContext, dict[str, Any]], Sequence[Block]] | None
    grantable: bool | str
    verify: Callable[[ToolContext, dict[str, Any]], bool | None] | None
    undo: Callable[[ToolContext, dict[str, Any], Any], tuple[str, dict[str, Any]] | None] | None
    returns: Literal["untrusted", "trusted"] | None
    sends: bool
    targets: Sequence[str]
    credential: Credential | None
    server: str
    pinned: bool
    listed_for: tuple[str, str] | None


class Tool:
    """Something a model may ask to have done. Subclass it and define `run`, or use `@tool`."""

    name: str = ""
    description: str = ""
    access: Literal["read", "write"] = "write"
    public: bool = False
    timeout: float = 180
    # Typed loosely so that a subclass may give a value, a plain function or a method.
    permit: Any = None
    consent: Any = "never"
    summary: Any = None
    serial: Any = False
    run: Any = None

    contract: Contract

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = vars(cls)
        if "name" not in own:
            words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__)
            cls.name = words.lower()
        if "description" not in own and cls.__doc__:
            cls.description = inspect.cleandoc(cls.__doc__)
        for rule in (*linting.RULES, "facts", "preview", "verify", "undo"):
            # `permit = lambda ctx: ...` is a plain function, though it stands in a class.
            if inspect.isfunction(value := own.get(rule)) and not linting.takes_self(value):
                setattr(cls, rule, staticmethod(value))

    def __init__(self) -> None:
        linting.check_class(type(self))
        linting.check_tool(self)
        bodies = [
            body.__get__(self, type(self))
            for cls in type(self).__mro__
            if (body := vars(cls).get("run")) is not None
        ]
        self.contract = AnnotatedContract(self.name, bodies)

    @staticmethod
    def from_schema(
        name: str,
        description: str,
        input_schema: Schema,
        fn: Body | None = None,
        output_schema: Schema | None = None,
        **declarations: Unpack[Declarations],
    ) -> "Tool":
        """A tool whose body is `fn(ctx, args)`. With no `fn`, the API's client runs it."""
        return SchemaTool(name, description, input_schema, fn, output_schema, declarations)

    @functools.cached_property
    def safeguards(self) -> Safeguards:
        # Read with these, so that a mistake in them is found as the tool loads.
        _ = self.gate_defaults
        return safeguards_of(self)

    @functools.cached_property
    def rule_defaults(self) -> dict[str, DefaultRule]:
        declared = getattr(self, "default_rules", None)
        return read_defaults(self.name, declared, self.field_kinds) if declared else {}

    @functools.cached_property
    def gate_defaults(self) -> list[Rule]:
        return [rule.for_gate(key, self.name) for key, rule in self.rule_defaults.items()]

    @functools.cached_property
    def facts_contract(self) -> FactsContract | None:
        function = getattr(self, "facts", None)
        return FactsContract(self.name, function) if function else None

    @functools.cached_property
    def field_kinds(self) -> Kinds:
        """What an admin's rule can read of its calls."""
        facts = self.facts_contract
        return kinds_of(self.input_schema, facts.schema if facts else None)

    @property
    def input_schema(self) -> Schema:
        return self.contract.input_schema

    @property
    def output_schema(self) -> Schema | None:
        return self.contract.output_schema

    @property
    def runs_on_client(self) -> bool:
        return self.run is None

    @property
    def may_ask(self) -> bool:
        return bool(self.consent != "never")

    @property
    def has_secrets(self) -> bool:
        return self.contract.masker.has_secrets

    def validate(self, raw: str | dict[str, Any], max_depth: int = 64) -> dict[str, Any]:
        """The arguments to store and show: JSON, coerced, with defaults. Raises `Invalid`."""
        given = decode_nested(parse_arguments(raw, max_depth), self.input_schema, max_depth)
        given = without_idle_nulls(given, Shape(self.input_schema))
        stored = self._checked(self.contract.check, given)
        check_storable(stored, max_depth)
        return stored

    def load(self, args: dict[str, Any]) -> dict[str, Any]:
        """Stored arguments as the typed values that rules and the body get. Raises `Invalid`."""
        return self._checked(self.contract.load, args)

    def mask(self, args: dict[str, Any]) -> dict[str, Any]:
        """The arguments with every secret hidden."""
        return dict(self.contract.masker.mask(args))

    def secrets(self, args: dict[str, Any]) -> list[str]:
        return self.contract.masker.secrets(args)

    def summarize(self, args: dict[str, Any]) -> str | None:
        """The call in the tool's own plain words, if it has any."""
        if self.summary is None:
            return None
        try:
            words = self.summary(self.load(args))
        except Invalid:
            return None
        except BaseException as error:
            log_fault(f"The summary of tool {self.name}", error, self.secrets(args))
            return None
        if not isinstance(words, str):
            return None
        return storable(redact(words, self.secrets(args))).strip() or None

    def _checked(
        self, step: Callable[[dict[str, Any]], dict[str, Any]], args: dict[str, Any]
    ) -> dict[str, Any]:
        try:
            return step(args)
        except Invalid as error:
            raise Invalid(storable(redact(str(error), self.secrets(args)))) from None
        except BaseException as error:
            reference = log_fault(f"A validator of tool {self.name}", error, self.secrets(args))
            raise Invalid(f"The arguments could not be checked (reference {reference}).") from None

    def _declare(self, name: str, description: str, declarations: Declarations) -> None:
        linting.check_keywords(name, declarations, Declarations.__annotations__)
        vars(self).update(declarations, name=name, description=description)
        linting.check_tool(self)

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"


class SchemaTool(Tool):
    def __init__(
        self,
        name: str,
        description: str,
        input_schema: Schema,
        fn: Body | None,
        output_schema: Schema | None,
        declarations: Declarations,
    ) -> None:
        self.run = fn
        self._declare(name, description, declarations)
        if fn is not None:
            linting.check_call(name, "body", fn, "ctx", "args")
        self.contract = SchemaContract(name, input_schema, output_schema, fn)
        _ = self.safeguards


class FunctionTool(Tool, Generic[P, R]):
    """What `@tool` returns. Calling it calls the function, and passes no gate."""

    def __init__(
        self, fn: Callable[P, R], name: str | None, description: str | None, declared: Declarations
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.run = self._fn = fn
        named = fn if hasattr(fn, "__name__") else without_partials(fn)
        self._declare(
            getattr(named, "__name__", "") if name is None else name,
            description or inspect.getdoc(named) or "",
            declared,
        )
        self.contract = AnnotatedContract(self.name, [fn])
        _ = self.safeguards

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._fn(*args, **kwargs)


@overload
def tool(
    fn: Callable[P, R],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **declarations: Unpack[Declarations],
) -> FunctionTool[P, R]: ...
@overload
def tool(
    *, name: str | None = None, description: str | None = None, **declarations: Unpack[Declarations]
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    **declarations: Unpack[Declarations],
) -> Any:
    """Make a function a tool. Its annotations give the schemas, its docstring the description."""

    def declare(fn: Callable[P, R]) -> FunctionTool[P, R]:
        if isinstance(fn, classmethod) or (inspect.isfunction(fn) and is_unbound_method(fn)):
            raise DeclarationError(
                f"@tool stands on the method {fn.__qualname__}, which has no object to run on.",
                f"Remove it and list tool(your_object.{fn.__name__}), or subclass Tool.",
            )
        if not callable(fn) or isinstance(fn, type | Tool):
            raise DeclarationError(
                f"@tool was given {fn!r} in place of a function.",
                "Put it once above a function, and give its options by keyword.",
            )
        return FunctionTool(fn, name, description, declarations)

    return declare if fn is None else declare(fn)


def as_tool(item: object) -> Tool:
    """A tool from what a plugin or host listed: a tool, or a subclass of `Tool`."""
    if isinstance(item, type) and issubclass(item, Tool):
        item = item()
    if not isinstance(item, Tool):
        raise DeclarationError(
            f"{getattr(item, '__name__', item)!r} is listed as a tool but is not one.",
            "Decorate the function with @tool.",
        )
    if not hasattr(item, "contract"):
        raise DeclarationError(
            f"Tool {item.name!r} was not initialised.", "Call super().__init__() in its __init__."
        )
    # Read now, so that a mistake in them is found as the plugin loads.
    _ = item.safeguards
    return item
