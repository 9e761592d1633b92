"""Checking what an operator typed about a provider or a model."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from envoy_flask.catalog.providers.sources import is_http_url
from envoy_flask.errors import BadInput
from envoy_flask.providers.http.provider import RESERVED_PARAMETERS
from envoy_flask.providers.presets import Preset
from envoy_flask.providers.protocols import PROTOCOLS

Form = Mapping[str, str]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)", re.ASCII)
_OWN_HEADERS = {"host", "content-length", "content-type", "transfer-encoding", "connection"}
_MAX_TOKENS = 100_000_000


@dataclass(frozen=True)
class Connection:
    label: str
    protocol: str
    base_url: str
    api_key: str


@dataclass(frozen=True)
class ModelSettings:
    columns: dict[str, Any]
    headers: dict[str, str]


def read_connection(form: Form, preset: Preset, faults: dict[str, str]) -> Connection:
    """Adds to `faults`, so that a form shows all its mistakes at once."""
    label = _label(form, faults) or preset.label
    protocol = form.get("protocol", "chat") if preset.key == "compatible" else preset.protocol
    if protocol not in PROTOCOLS:
        faults["protocol"] = "Choose one of the listed protocols."
    base_url = form.get("base_url", "").strip().rstrip("/")
    # People paste the address of the endpoint, which Envoy appends itself.
    base_url = re.sub(r"/(chat/completions|responses|messages)$", "", base_url)
    if protocol == "messages":
        base_url = base_url.removesuffix("/v1")
    if not is_http_url(base_url) or len(base_url) > 2000:
        faults["base_url"] = "Enter an address that begins with https:// or http://, with no query."
    elif "@" in urlsplit(base_url).netloc:
        faults["base_url"] = "Leave the password out of the address, where it would be shown."
    api_key = form.get("api_key", "").strip()
    if not re.fullmatch(r"[!-~]{0,4000}", api_key):
        faults["api_key"] = "This key holds a space or an unusual character. Copy it again."
    return Connection(label, protocol, base_url, api_key)


def is_model_name(name: str) -> bool:
    return 0 < len(name) <= 200 and name.isprintable() and " " not in name


def read_model(form: Form, preset: Preset) -> ModelSettings:
    faults: dict[str, str] = {}
    window = _tokens(form, "context_window", 1000, faults)
    options = {
        "max_output": _tokens(form, "max_output", 16, faults),
        "reasoning_effort": form.get("reasoning_effort") or None,
        "temperature": None if preset.protocol == "messages" else _temperature(form, faults),
        "web_search": (preset.web_search and "web_search" in form) or None,
        "tool_choice": form.get("tool_choice", "").strip() or None,
        "parameters": _parameters(form, faults) or None,
    }
    if options["reasoning_effort"] not in (None, *EFFORTS):
        faults["reasoning_effort"] = "Choose one of the listed efforts."
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,64}", form.get("tool_choice", "").strip()):
        faults["tool_choice"] = "Enter auto, required, none or the name of a tool."
    if window and isinstance(limit := options["max_output"], int) and limit >= window:
        faults["max_output"] = "The output limit must be smaller than the context window."
    columns = {
        "label": _label(form, faults),
        "context_window": window,
        "options": {name: value for name, value in options.items() if value is not None},
        **{name: name in form for name in ("tools", "images", "pdfs")},
    }
    headers = _headers(form, faults)
    refuse(faults)
    return ModelSettings(columns, headers)


def refuse(faults: dict[str, str]) -> None:
    if faults:
        raise BadInput("Nothing was saved. Correct what is marked below.", fields=faults)


def _label(form: Form, faults: dict[str, str]) -> str:
    label = " ".join(form.get("label", "").split())
    if len(label) > 100:
        faults["label"] = "Use at most 100 characters."
    return label


def _tokens(form: Form, name: str, least: int, faults: dict[str, str]) -> int | None:
    text = re.sub(r"[,_\s]", "", form.get(name, ""))
    if re.fullmatch(r"[0-9]{1,9}", text) and least <= int(text) <= _MAX_TOKENS:
        return int(text)
    if text:
        faults[name] = f"Enter a whole number of tokens from {least:,} to {_MAX_TOKENS:,}."
    return None


def _temperature(form: Form, faults: dict[str, str]) -> float | None:
    text = form.get("temperature", "").strip().replace(",", ".")
    if re.fullmatch(r"[0-9]?\.?[0-9]{1,6}", text) and float(text) <= 2:
        return float(text)
    if text:
        faults["temperature"] = "Enter a number from 0 to 2."
    return None


def _parameters(form: Form, faults: dict[str, str]) -> dict[str, Any]:
    try:
        value = json.loads(form.get("parameters", "").strip() or "{}")
        # Python also reads what no request could carry: NaN, 1e999 and half a character.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        faults["parameters"] = f"This is not JSON: {error}."
        return {}
    if not isinstance(value, dict):
        faults["parameters"] = 'Enter a JSON object, such as {"top_p": 0.9}.'
        return {}
    if reserved := sorted(RESERVED_PARAMETERS & value.keys()):
        faults["parameters"] = f"Remove {', '.join(reserved)}, which Envoy sets itself."
    return value


def _headers(form: Form, faults: dict[str, str]) -> dict[str, str]:
    headers = {}
    for number, line in enumerate(form.get("headers", "").splitlines(), 1):
        if not line.strip():
            continue
        match = _HEADER.fullmatch(line.strip())
        if not match:
            faults["headers"] = f"Write line {number} as Name: value, in ASCII."
        elif match[1].lower() in _OWN_HEADERS:
            faults["headers"] = f"Remove {match[1]}, which Envoy sets itself."
        else:
            headers[match[1]] = match[2]
    return headers
