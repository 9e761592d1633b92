"""An owner's whole catalog as one TOML file, and back."""

import re
import tomllib
from typing import Any

import tomli_w

from envoy_flask import exact_json
from envoy_flask.catalog.case_calls import JSON_FIELDS
from envoy_flask.catalog.configuration import Configuration
from envoy_flask.catalog.definitions import KINDS, NO_CAP, plain_text
from envoy_flask.catalog.edits import Edit
from envoy_flask.errors import BadInput
from envoy_flask.text import decode, suggestion

_SECTIONS = {f"{kind}s": kind for kind in KINDS}
_HEADER = "# Prompts, toolsets, rules, assistants, automations and cases for Envoy.\n"


def to_toml(configuration: Configuration) -> str:
    tables = [
        tomli_w.dumps({section: {name: _table(configuration, kind, name)}}, multiline_strings=True)
        for section, kind in _SECTIONS.items()
        for name in configuration.saved(kind)
    ]
    return "\n".join([_HEADER, *tables])


def _table(configuration: Configuration, kind: str, name: str) -> dict[str, Any]:
    # An override is written whole, since a field left out would be read as the plugin's.
    overrides = kind == "toolset" and configuration.declared(kind, name) is not None
    values = configuration.saved(kind)[name].model_dump(exclude_defaults=not overrides)
    if kind == "case":
        for call in (*values.get("results", ()), *values.get("expect", {}).get("calls", ())):
            for field in JSON_FIELDS:
                if field in call and not _survives_toml(call[field]):
                    call[f"{field}_json"] = exact_json.dumps(call.pop(field))
    # TOML has no null, and the only field whose None is not its default is the cap.
    return {field: NO_CAP if value is None else value for field, value in values.items()}


def _survives_toml(value: Any) -> bool:
    """Not so a null, a long decimal, a carriage return, or keys that TOML would reorder."""
    try:
        written = tomli_w.dumps({"value": value}, multiline_strings=True).encode()
        read = tomllib.loads(written.decode())["value"]
    except (TypeError, ValueError):
        return False
    return exact_json.dumps(read) == exact_json.dumps(value)


def edits_from(data: bytes) -> list[Edit]:
    text = plain_text(_decode(data))
    if not text.strip():
        raise BadInput("The file is empty. Did the export that made it fail?")
    try:
        document = tomllib.loads(
            text, parse_float=lambda it: exact_json.number(it.replace("_", ""))
        )
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"The file is not TOML: {error}.{_quote_line(text, str(error))}") from None
    except (RecursionError, ValueError):
        raise BadInput("The file holds a value that is too long or nested too deep.") from None
    edits = []
    for section, tables in document.items():
        if section not in _SECTIONS:
            hint = suggestion(section, _SECTIONS) or f" Use {', '.join(_SECTIONS)}."
            raise BadInput(f"The file has an unknown section {section!r}.{hint}")
        if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
            raise BadInput(f"Give each of the {section} a heading of its own: [{section}.NAME].")
        edits += [Edit(_SECTIONS[section], name, values) for name, values in tables.items()]
    return edits


def removals(configuration: Configuration, kept: list[Edit]) -> list[Edit]:
    """The edits that remove everything else. Prompts are only archived, as chats pin them."""
    named = {(edit.kind, edit.name) for edit in kept}
    return [
        Edit(
            kind, name, {**definition.model_dump(), "archived": True} if kind == "prompt" else None
        )
        for kind in KINDS
        for name, definition in configuration.saved(kind).items()
        if (kind, name) not in named
    ]


def _quote_line(text: str, complaint: str) -> str:
    """Escaped, so that a character which only looks like a space shows."""
    place = re.search(r"at line (\d+)", complaint)
    lines = text.split("\n")
    return f" The line reads {lines[int(place[1]) - 1][:120]!r}." if place else ""


def _decode(data: bytes) -> str:
    try:
        return decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"Line {line} is neither UTF-8 nor UTF-16. Save the file as UTF-8."
        ) from None
