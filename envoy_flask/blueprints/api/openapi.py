"""The OpenAPI document, made from the API's routes and their annotations."""

import inspect
import re
from importlib.metadata import version
from typing import Any

from flask import Blueprint, current_app, request
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from werkzeug.routing import Rule

from envoy_flask.blueprints.access import access_of
from envoy_flask.blueprints.api.bodies import Signature, signature_of
from envoy_flask.blueprints.current import rt

bp = Blueprint("openapi", __name__)

Json = dict[str, Any]

_PLACEHOLDER = re.compile(r"<(?:\w+:)?(\w+)>")
_REFERENCE = "#/components/schemas/{model}"


class ErrorJson(BaseModel):
    error: str
    type: str
    fields: dict[str, str] | None = None


@bp.get("/api/openapi.json")
def document() -> Json:
    """Get this document."""
    root = f"{rt.url_prefix}/api/"
    rules = [
        rule
        for rule in current_app.url_map.iter_rules()
        if rule.endpoint.startswith("envoy.") and rule.rule.startswith(root)
    ]
    signatures = [signature_of(current_app.view_functions[rule.endpoint]) for rule in rules]
    models: set[type[BaseModel]] = {ErrorJson}
    models.update(model for each in signatures for model in (each.body, each.answer) if model)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    paths: dict[str, Json] = {}
    for rule, signature in zip(rules, signatures, strict=True):
        path = _PLACEHOLDER.sub(r"{\1}", rule.rule.removeprefix(rt.url_prefix))
        for method in (rule.methods or set()) - {"HEAD", "OPTIONS"}:
            paths.setdefault(path, {})[method.lower()] = _operation(rule, signature)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Envoy", "version": version("envoy-flask")},
        "servers": [{"url": request.script_root + rt.url_prefix or "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas["$defs"],
        },
    }


def _operation(rule: Rule, signature: Signature) -> Json:
    view = current_app.view_functions[rule.endpoint]
    answer = {"description": "Done.", "content": _content(signature.answer, signature.media_type)}
    operation = {
        "operationId": rule.endpoint.removeprefix("envoy.").removeprefix("api_").replace(".", "_"),
        "summary": inspect.getdoc(view),
        "parameters": _parameters(rule, signature),
        "responses": {
            str(signature.status): answer,
            "default": {"description": "Refused.", "content": _content(ErrorJson)},
        },
    }
    if roles := access_of(view).roles:
        operation["description"] = f"Needs the {' or '.join(sorted(roles))} role."
    if signature.body:
        operation["requestBody"] = {"required": True, "content": _content(signature.body)}
    return operation


def _parameters(rule: Rule, signature: Signature) -> list[Json]:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in _PLACEHOLDER.findall(rule.rule)
    ]
    return in_path + [
        {"name": name, "in": "query", "schema": schema}
        for model in signature.queries
        for name, schema in model.model_json_schema()["properties"].items()
    ]


def _content(model: type[BaseModel] | None, media_type: str = "application/json") -> Json:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)} if model else {}
    return {media_type: {"schema": schema}}
