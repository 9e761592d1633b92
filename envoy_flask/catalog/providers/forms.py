"""What an operator types about a provider or a model. Validators are given the `preset`."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from envoy_flask.catalog.providers.sources import is_http_url
from envoy_flask.forms import Form, require
from envoy_flask.providers.http.provider import RESERVED_PARAMETERS
from envoy_flask.providers.messages import Effort
from envoy_flask.providers.protocols import PROTOCOLS

EFFORTS = get_args(Effort)
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([!-~][ -~]*)", re.ASCII)
_OWN_HEADERS = {"host", "content-length", "content-type", "transfer-encoding", "connection"}
_MAX_TOKENS = 100_000_000


def _label(text: str) -> str:
    require(len(label := " ".join(text.split())) <= 100, "Use at most 100 characters")
    return label


class _ProviderForm(Form):
    label: Annotated[str, AfterValidator(_label)] = ""

    @staticmethod
    def summarize(fields: Mapping[str, str]) -> str:
        return "Nothing was saved. Correct what is marked below."


class Connection(_ProviderForm):
    """`key_needed(base_url)` gives the reason why the key may not be left blank, if any."""

    protocol: str = Field("chat", validate_default=True)
    base_url: str = Field("", validate_default=True)
    api_key: str = Field("", validate_default=True)

    @field_validator("protocol")
    @classmethod
    def _be_known(cls, chosen: str, info: "ValidationInfo[Any]") -> str:
        preset = info.context["preset"]
        protocol = chosen if preset.key == "compatible" else str(preset.protocol)
        require(protocol in PROTOCOLS, "Choose one of the listed protocols")
        return protocol

    @field_validator("base_url")
    @classmethod
    def _be_an_address(cls, url: str, info: "ValidationInfo[Any]") -> str:
        # People paste the address of the endpoint, which Envoy appends itself.
        url = re.sub(r"/(chat/completions|responses|messages)$", "", url.rstrip("/"))
        url = url.removesuffix("/v1") if info.data.get("protocol") == "messages" else url
        is_whole = is_http_url(url) and len(url) <= 2000
        require(is_whole, "Enter an address that begins with https:// or http://, with no query")
        is_bare = "@" not in urlsplit(url).netloc
        require(is_bare, "Leave the password out of the address, where it would be shown")
        return url

    @field_validator("api_key")
    @classmethod
    def _be_a_key(cls, key: str, info: "ValidationInfo[Any]") -> str:
        is_plain = re.fullmatch(r"[!-~]{0,4000}", key)
        require(is_plain, "This key holds a space or an unusual character. Copy it again")
        reason = info.context["key_needed"](info.data.get("base_url"))
        require(key or not reason, reason)
        return key


class NewConnection(Connection):
    key: str = Field("", validate_default=True)

    @field_validator("key")
    @classmethod
    def _be_free(cls, typed: str, info: "ValidationInfo[Any]") -> str:
        is_name = re.fullmatch(r"[a-z][a-z0-9-]{0,39}", key := typed.lower())
        require(is_name, "Use up to 40 letters, digits and hyphens, beginning with a letter")
        free = info.context["free"]
        require(key not in info.context["taken"], f"This name is taken. {free} is free")
        return key


def is_model_name(name: str) -> bool:
    return 0 < len(name) <= 200 and name.isprintable() and " " not in name


class ModelSettings(_ProviderForm):
    tools: bool = False
    images: bool = False
    pdfs: bool = False
    context_window: int | None = None
    max_output: int | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    web_search: bool | None = None
    no_streaming: bool | None = None
    tool_choice: str | None = None
    parameters: dict[str, Any] | None = None
    headers: dict[str, str] = Field(default_factory=dict)

    @property
    def columns(self) -> dict[str, Any]:
        own = {"label", "context_window", "tools", "images", "pdfs"}
        options = self.model_dump(exclude={*own, "headers"}, exclude_none=True)
        return self.model_dump(include=own) | {"options": options}

    @field_validator("context_window", "max_output", mode="before")
    @classmethod
    def _count_tokens(cls, typed: str, info: "ValidationInfo[Any]") -> int:
        least, digits = (
            16 if info.field_name == "max_output" else 1000,
            re.sub(r"[,_\s]", "", typed),
        )
        fits = re.fullmatch(r"[0-9]{1,9}", digits) and least <= int(digits) <= _MAX_TOKENS
        require(fits, f"Enter a whole number of tokens from {least:,} to {_MAX_TOKENS:,}")
        is_smaller = int(digits) < (info.data.get("context_window") or _MAX_TOKENS + 1)
        require(is_smaller, "The output limit must be smaller than the context window")
        return int(digits)

    @field_validator("reasoning_effort")
    @classmethod
    def _be_an_effort(cls, effort: str) -> str:
        require(effort in EFFORTS, "Choose one of the listed efforts")
        return effort

    @field_validator("temperature", mode="before")
    @classmethod
    def _be_a_temperature(cls, typed: str, info: "ValidationInfo[Any]") -> float | None:
        if info.context["preset"].protocol == "messages":
            return None
        is_number = re.fullmatch(r"[0-9]?\.?[0-9]{1,6}", text := typed.replace(",", "."))
        require(is_number and float(text) <= 2, "Enter a number from 0 to 2")
        return float(text)

    @field_validator("web_search")
    @classmethod
    def _be_offered(cls, wanted: bool, info: "ValidationInfo[Any]") -> bool | None:
        return (wanted and info.context["preset"].web_search) or None

    @field_validator("tool_choice")
    @classmethod
    def _name_a_tool(cls, choice: str) -> str:
        is_name = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", choice)
        require(is_name, "Enter auto, required, none or the name of a tool")
        return choice

    @field_validator("parameters", mode="before")
    @classmethod
    def _be_an_object(cls, typed: str) -> Any:
        try:
            value = json.loads(typed)
            # Python also reads what no request could carry: NaN, 1e999 and half a character.
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise ValueError(f"This is not JSON: {error}") from None
        require(isinstance(value, dict), 'Enter a JSON object, such as {"top_p": 0.9}')
        reserved = ", ".join(sorted(RESERVED_PARAMETERS & value.keys()))
        require(not reserved, f"Remove {reserved}, which Envoy sets itself")
        return value or None

    @field_validator("headers", mode="before")
    @classmethod
    def _be_headers(cls, typed: str) -> dict[str, str]:
        headers = {}
        for number, line in enumerate(map(str.strip, typed.splitlines()), 1):
            match = _HEADER.fullmatch(line)
            require(match or not line, f"Write line {number} as Name: value, in ASCII")
            if match:
                is_free = match[1].lower() not in _OWN_HEADERS
                require(is_free, f"Remove {match[1]}, which Envoy sets itself")
                headers[match[1]] = match[2]
        return headers
