"""Secret arguments and settings: marking them, finding them through the schema, and hiding them."""

import html
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin
from urllib.parse import quote, quote_plus

import pydantic
from pydantic import BaseModel, GetJsonSchemaHandler

from envoy_flask.json_schema import Schema, Shape, objects_in, schemas_at, types_of
from envoy_flask.tools.contracts.patterns import matches
from envoy_flask.tools.provenance import leaves

MASK = "••••••••"
PYDANTIC_SECRETS = (pydantic.SecretStr, pydantic.SecretBytes, pydantic.Secret)
_SHORTEST_IN_A_WORD = 4

T = TypeVar("T")


class _WriteOnly:
    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Schema:
        return {**handler(core), "writeOnly": True}


WRITE_ONLY = _WriteOnly()

Secret: TypeAlias = Annotated[T, WRITE_ONLY]
"""`password: Secret[str]`: the tool gets a plain `str`, and records get a mask."""


class Masker:
    """Hides what a schema marks `writeOnly`. A value is secret if any branch says so."""

    def __init__(self, schema: Schema) -> None:
        self._shape = Shape(schema)
        self.has_secrets = any(part.get("writeOnly") is True for part in objects_in(schema))

    def mask(self, args: Any) -> Any:
        return self._replace(args, self._shape, lambda secret: MASK)

    def secrets(self, args: Any) -> list[str]:
        """The secret values as text, for `redact`."""
        found: list[Any] = []
        self._replace(args, self._shape, found.append)
        return [str(leaf) for leaf in leaves(found) if not isinstance(leaf, bool)]

    def _replace(self, value: Any, shape: Shape, hide: Callable[[Any], Any]) -> Any:
        if not self.has_secrets or value is None:
            return value
        parts = shape.possible_parts
        if shape.is_secret or _is_misshapen(value, parts):
            return hide(value)

        def member(key: str | int, item: Any) -> Any:
            inner = [each for part in parts for each in schemas_at(part, key, _may_match)]
            # In arguments that were refused, an unknown key may be a secret's, misspelt.
            is_unknown = isinstance(key, str) and all(each is False for each in inner)
            if is_unknown and any("properties" in part for part in parts):
                return hide(item)
            return self._replace(item, shape.of(inner), hide)

        if isinstance(value, dict):
            return {key: member(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [member(at, item) for at, item in enumerate(value)]
        return value


def redact(text: str, secrets: Iterable[str]) -> str:
    """`text` without these values, whether they stand in it plainly or escaped."""
    forms = {form for secret in secrets if secret for form in _spellings(secret)}
    if not forms:
        return text
    return re.sub("|".join(map(_pattern, sorted(forms, key=len, reverse=True))), MASK, text)


def redact_bytes(data: bytes, secrets: Sequence[str]) -> bytes:
    if not secrets:
        return data
    try:
        return redact(data.decode(), secrets).encode()
    except UnicodeDecodeError:
        # A few bytes turn up by chance in any picture, which replacing them would break.
        for secret in secrets:
            if len(secret) >= _SHORTEST_IN_A_WORD:
                data = data.replace(secret.encode(errors="replace"), MASK.encode())
        return data


def _spellings(secret: str) -> set[str]:
    quoted = (repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False))
    raw = secret.encode(errors="replace")
    in_urls = (quote(raw), quote(raw, safe=""), quote_plus(raw))
    return {secret, html.escape(secret), *in_urls, *(each[1:-1] for each in quoted)}


def _pattern(form: str) -> str:
    """A very short secret is left where it is only part of a longer number or word."""
    if len(form) >= _SHORTEST_IN_A_WORD or not form.isalnum():
        return re.escape(form)
    alike = r"\d" if form.isdigit() else r"[^\W_]"
    return f"(?<!{alike}){form}(?!{alike})"


def redact_json(value: Any, secrets: Sequence[str]) -> Any:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {redact(key, secrets): redact_json(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item, secrets) for item in value]
    if isinstance(value, str):
        return redact(value, secrets)
    is_whole = isinstance(value, float) and value.is_integer()
    return MASK if str(value) in secrets or (is_whole and str(int(value)) in secrets) else value


def _is_misshapen(value: Any, branches: list[Schema]) -> bool:
    """Whether the schema cannot say where a secret is, as when an object was sent as text."""
    expected = {name for branch in branches for name in types_of(branch)} - {"null"}
    shape = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
    return bool(expected) and expected <= {"object", "array"} and shape not in expected


def _may_match(pattern: str, key: str) -> bool:
    try:
        return matches(pattern, key)
    except TimeoutError:
        return True


def secrets_of(settings: object) -> list[str]:
    """The values of a plugin's secret settings, to keep out of errors and logs."""
    if not isinstance(settings, BaseModel):
        return []
    values = (getattr(settings, field) for field in secret_fields(type(settings)))
    return [
        str(value.get_secret_value() if isinstance(value, PYDANTIC_SECRETS) else value)
        for value in values
        if value is not None
    ]


def secret_fields(model: type[BaseModel]) -> set[str]:
    return {
        field
        for field, info in model.model_fields.items()
        if any(map(_is_secret, (info.annotation, *info.metadata)))
    }


def _is_secret(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if kind is WRITE_ONLY or (isinstance(kind, type) and issubclass(kind, PYDANTIC_SECRETS)):
        return True
    return any(map(_is_secret, get_args(annotation)))
