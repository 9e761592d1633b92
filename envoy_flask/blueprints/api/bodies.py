"""An API view's input and output, declared by its annotations and checked by Pydantic."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from flask import Response, request
from pydantic import BaseModel, Field, create_model
from werkzeug.exceptions import RequestEntityTooLarge

from envoy_flask import exact_json
from envoy_flask.blueprints.current import rt
from envoy_flask.errors import BadInput
from envoy_flask.forms import Form
from envoy_flask.text import is_deeper_than

ModelT = TypeVar("ModelT", bound=Form)
View = Callable[..., Any]


def partial(model: type[ModelT]) -> type[ModelT]:
    """For the body of a PUT: any field may be left out or null. Read it with `sent`."""
    fields: dict[str, Any] = {
        # A factory keeps the default out of the OpenAPI document, whose clients would send it.
        name: (
            field.rebuild_annotation() | None,
            Field(default_factory=lambda: None, description=field.description),
        )
        for name, field in model.model_fields.items()
    }
    about = "A field that is left out keeps its value, and null clears it."
    return create_model(model.__name__, __base__=model, __doc__=about, **fields)


def sent(body: BaseModel) -> dict[str, Any]:
    """The fields that a `partial` body names, for `forms.amended`."""
    return body.model_dump(exclude={"revision", "confirm"}, exclude_unset=True)


def is_body_empty() -> bool:
    """Whether it is `{}`, but for a `revision`. A body of fields that are ignored is not."""
    return json_object().keys() <= {"revision"}


@dataclass(frozen=True)
class Signature:
    status: int = 200
    media_type: str = "application/json"
    body: type[BaseModel] | None = None
    queries: tuple[type[BaseModel], ...] = ()
    answer: type[BaseModel] | None = None


def signature_of(view: View) -> Signature:
    return getattr(view, "envoy_signature", Signature())


def typed(
    status: int = 200,
    *,
    media_type: str = "application/json",
    reads: tuple[type[BaseModel], ...] = (),
    exact: bool = False,
) -> Callable[[View], View]:
    """Fill a view's `body` and `query` parameters, and send the model that it returns.

    `reads` names, for the OpenAPI document, models that the view fills from the query itself.
    `exact` is for an answer that may hold numbers with more digits than a float has.
    """

    def decorate(view: View) -> View:
        hints = get_type_hints(view)
        body, query, answer = hints.get("body"), hints.get("query"), hints["return"]
        is_model = isinstance(answer, type) and issubclass(answer, BaseModel)

        @functools.wraps(view)
        def run(**arguments: Any) -> Any:
            if body and request.method == "PUT" and not request.get_data():
                # Read as `{}`, a body that a script forgot would clear a rule or a cap.
                raise BadInput("A PUT needs a JSON object as its body.")
            if body:
                arguments["body"] = body.from_json(json_object())
            if query:
                arguments["query"] = query.checked(request.args.to_dict())
            result = view(**arguments)
            if is_model:
                dumps = exact_json.dumps if exact else json.dumps
                return Response(dumps(result.model_dump()), status, mimetype=media_type)
            return result, status

        queries = (query, *reads) if query else reads
        signature = Signature(status, media_type, body, queries, answer if is_model else None)
        run.__dict__["envoy_signature"] = signature
        return run

    return decorate


def json_object() -> dict[str, Any]:
    if not isinstance(value := json_value(), dict):
        raise BadInput("The body must be a JSON object.")
    return value


def json_value() -> Any:
    """An empty body counts as `{}`."""
    limit = rt.settings.max_json_depth
    too_deep = BadInput(f"The JSON is nested more than {limit} deep (ENVOY_MAX_JSON_DEPTH).")
    data = request.get_data()
    # Werkzeug cuts a body of unstated length off at the limit, and says nothing.
    if request.content_length is None and len(data) >= rt.settings.max_body_bytes:
        raise RequestEntityTooLarge
    try:
        value = json.loads(
            data or b"{}", parse_constant=_refuse_constant, parse_float=exact_json.number
        )
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise BadInput(f"The body is not JSON: {error}.") from None
    if is_deeper_than(value, limit):
        raise too_deep
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a number")
