"""Values that a person entered, checked alike whether they come from a form or from JSON."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from envoy_flask.errors import BadInput

Dollars = Annotated[float, Field(ge=0, le=10**9, allow_inf_nan=False)]


class Form(BaseModel):
    """The base of whatever people send: a page's form, a query, a JSON body or a definition."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def from_form(cls, form: Mapping[str, str], **context: Any) -> Self:
        """A blank field is left out."""
        typed = {name: form.get(name, "").strip() for name in cls.model_fields}
        return cls.checked({name: text for name, text in typed.items() if text}, **context)

    @classmethod
    def checked(cls, values: Mapping[str, Any], **context: Any) -> Self:
        """Raises `BadInput` with a message for each field at fault. Validators get `context`."""
        try:
            return cls.model_validate(values, strict=False, context=context)
        except ValidationError as error:
            fields = {path[0]: problem for path, problem in cls.faults(error)}
            raise BadInput(cls.summarize(fields), fields=fields) from None

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """Unlike `checked`, it takes no text for a number, and names a nested field in full."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fields = {".".join(path): problem for path, problem in islice(cls.faults(error), 10)}
            raise BadInput(cls.summarize(fields), fields=fields) from None

    @classmethod
    def faults(cls, error: ValidationError) -> Iterator[tuple[list[str], str]]:
        """The path of each field at fault, and what to say of it."""
        for fault in error.errors():
            path, problem = [str(key) for key in fault["loc"]], _in_words(fault)
            if fault["type"] == "extra_forbidden" and len(path) == 1 and cls.model_fields:
                problem += f" Use {', '.join(cls.model_fields)}."
            yield path or [""], problem

    @staticmethod
    def summarize(fields: Mapping[str, str]) -> str:
        return " ".join(f"{name}: {problem}" for name, problem in fields.items())


def amended(
    model: type[BaseModel], saved: Mapping[str, Any], sent: Mapping[str, Any]
) -> dict[str, Any]:
    """The values that a PUT leads to: what it leaves out is kept, and null clears a field.

    A field that cannot hold null returns to its default. Read `saved` in the transaction that
    saves the result, or two PUTs at once undo each other.
    """
    return {
        name: value
        for name, value in {**saved, **sent}.items()
        if value is not None or type(None) in get_args(model.model_fields[name].annotation)
    }


def require(holds: object, problem: str) -> None:
    """For a validator. `problem` is shown beside the field, with a full stop added."""
    if not holds:
        raise ValueError(problem)


def misspelt_number(typed: object) -> str | None:
    """What to say of a number that is written as for a person, such as $120 or 1,200."""
    text = typed.strip() if isinstance(typed, str) else ""
    signs = [each for each in text if unicodedata.category(each) == "Sc" or each == "%"]
    if not re.fullmatch(
        r"[-+]?[0-9][0-9.,\s]*", "".join(c for c in text if c not in signs).strip()
    ):
        return None
    if signs:
        return f"Leave out the {signs[0]} sign."
    return (
        "Enter a number without separators: leave out the comma, and write decimals with a point."
        if "," in text
        else None
    )


def _in_words(fault: Any) -> str:
    limits = fault.get("ctx", {})
    if fault["type"].endswith("_parsing") and (problem := misspelt_number(fault["input"])):
        return problem
    match fault["type"].split("_"):
        case ["missing"]:
            return "This is required."
        case ["extra", "forbidden"]:
            return "There is no such field."
        case [_, "type"]:
            pass  # JSON of another type, such as "5" for 5. Advice on spelling would mislead.
        case ["int", *_]:
            return "Enter a whole number, without separators."
        case ["greater", "than"]:
            return f"Enter more than {limits['gt']}."
        case ["float" | "finite", *_] | ["decimal", "parsing"]:
            return "Enter a number, such as 12.50."
        case ["date", *_]:
            return "Enter a date as YYYY-MM-DD."
        case ["greater", "than", "equal"] if isinstance(limits["ge"], int | float):
            return f"Enter {limits['ge']:,.0f} or more."
        case ["less", "than", "equal"] if isinstance(limits["le"], int | float):
            return f"Enter {limits['le']:,.0f} or less."
    problem = str(fault["msg"]).removeprefix("Value error, ")
    return problem.replace("Input should", "It must").replace("String should", "It must") + "."
