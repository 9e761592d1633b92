"""The base class of HTTP providers: sends one request, and keeps its key out of errors."""

import json
import re
import ssl
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import httpx2

from envoy_flask import exact_json
from envoy_flask.providers import history
from envoy_flask.providers.argument_names import ArgumentNames
from envoy_flask.providers.base import Cancel, Model, Provider, ProviderError
from envoy_flask.providers.http.connection import Connection, ConnectionPool, read_at_most
from envoy_flask.providers.http.listing import read_listing
from envoy_flask.providers.http.reply import ReplyReader
from envoy_flask.providers.messages import ReplyEnd, Request, StreamEvent
from envoy_flask.providers.presets import Preset
from envoy_flask.providers.window import listed_window

Json = dict[str, Any]

RESERVED_PARAMETERS = frozenset(
    {"model", "messages", "input", "system", "instructions", "tools", "stream"}
)
_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
_SILENCE_SETTING = "ENVOY_PROVIDER_TIMEOUT_SECONDS"
_LISTING_SECONDS = 15
_MAX_LISTING_BYTES = 16_000_000
_MAX_MESSAGE_CHARACTERS = 1000


class WireProvider(Provider):
    """A provider reached over HTTP. A subclass writes the request and reads the reply."""

    path: str
    models_path = "/models"

    def __init__(
        self,
        preset: Preset,
        *,
        key: str = "",
        label: str = "",
        base_url: str = "",
        api_key: str = "",
        models: Sequence[Model] = (),
    ) -> None:
        self.preset = preset
        self.key = key or preset.key
        self.label = label or preset.label
        self.base_url = (base_url or preset.base_url).strip().rstrip("/")
        self.models = models
        self.fault: ProviderError | None = None
        """Why it cannot work as configured. While this is set, nothing is sent."""
        self._api_key = api_key.strip()

    @abstractmethod
    def write(self, request: Request) -> tuple[Json, ReplyReader]:
        """The body for a request whose history is prepared, and the reader for its reply."""

    def stream(self, request: Request, cancel: Cancel) -> Iterator[StreamEvent]:
        if cancel.is_set():
            return
        origin = f"{self.preset.protocol} {self.key}:{request.model}"
        model = self.describe(request.model)
        messages = history.prepare(request.messages, model, origin, self.preset.call_id)
        request = replace(request, messages=tuple(messages))
        is_claude = self.preset.protocol == "messages" or "claude" in request.model
        names = ArgumentNames(request if is_claude else replace(request, tools=()))
        body, reader = self.write(names.outgoing(request))
        # Use the slower encoder only if an earlier call has a number that would be rounded.
        dumps = exact_json.dumps if exact_json.holds_long_number(body) else json.dumps
        content = dumps(_with_parameters(body, request), ensure_ascii=False).encode(
            errors="replace"
        )
        del body
        try:
            headers = self._headers(request.options.headers)
            silence, gather = request.silence_seconds, request.gather_seconds
            with self._connections.borrow(cancel, silence, gather, _SILENCE_SETTING) as connection:
                chunks = self.send(connection, content, headers)
                for event in reader.read(chunks):
                    if cancel.is_set():
                        return
                    if isinstance(event, ReplyEnd):
                        end = event
                    else:
                        yield event
                connection.finish(chunks)
        except ProviderError as failure:
            if not cancel.is_set():
                raise self._without_secrets(failure, request.options.headers) from None
        else:
            opaque = end.opaque and {**end.opaque, "origin": origin}
            yield replace(end, calls=tuple(map(names.incoming, end.calls)), opaque=opaque)

    def send(self, connection: Connection, body: bytes, headers: dict[str, str]) -> Iterator[bytes]:
        url = self.base_url + self.path
        with connection.client.stream("POST", url, content=body, headers=headers) as response:
            yield from response.iter_bytes()

    @property
    def address(self) -> str:
        """The base URL without a password, fit to show."""
        return re.sub(r"(?<=//)[^/]*@", "", self.base_url)

    def warm_up(self) -> None:
        """Do the slow parts of a first request that need no network."""
        _ = self._connections

    def own_headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self._api_key}"} if self._api_key else {}

    def describe(self, name: str) -> Model:
        known = next((model for model in self.models if model.name == name), None)
        return known or self._assumed(name)

    def list_models(self) -> list[Model]:
        url = self.base_url + self.models_path
        try:
            with (
                self._connections.borrow(Cancel(), _LISTING_SECONDS) as connection,
                connection.client.stream("GET", url, headers=self._headers({})) as response,
            ):
                text = read_at_most(response, _MAX_LISTING_BYTES).decode(errors="replace")
        except ProviderError as failure:
            raise self._without_secrets(failure, {}) from None
        return read_listing(text, self._assumed)

    def _assumed(self, name: str) -> Model:
        preset = self.preset
        return Model(
            name,
            images=preset.images,
            pdfs=preset.pdfs,
            context_window=listed_window(preset.key.removesuffix("-chat"), name)
            or preset.context_window,
            max_image_bytes=preset.max_image_bytes,
            max_image_side=preset.max_image_side,
            max_request_bytes=preset.max_request_bytes,
            max_tools=preset.max_tools,
        )

    @cached_property
    def _connections(self) -> ConnectionPool:
        # Loading the trusted roots takes tens of milliseconds, and plain HTTP needs none.
        plain = self.base_url.startswith("http://")
        return ConnectionPool(
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()
        )

    def _headers(self, extra: Mapping[str, str]) -> dict[str, str]:
        if self.fault:
            raise ProviderError(self.fault.kind, self.fault.message)
        if not re.fullmatch(r"[ -~]*", self._api_key):
            raise ProviderError("bad_key", "The key holds a line break or a non-ASCII character.")
        return {
            "content-type": "application/json",
            # A compressed stream arrives in bursts, and can unpack to any size.
            "accept-encoding": "identity",
            **self.own_headers(),
            **{name.lower(): value for name, value in extra.items()},
        }

    def _without_secrets(self, failure: ProviderError, headers: Mapping[str, str]) -> ProviderError:
        """Providers quote a key that they refuse, and gateways echo whole requests."""
        values = [self._api_key, *headers.values(), *re.findall(r":([^/]*)@", self.base_url)]
        secrets = {part for value in values for part in (value, *value.split()) if len(part) > 3}
        message = failure.message
        for secret in sorted(secrets, key=len, reverse=True):
            message = message.replace(secret, "[hidden]")
        message = re.sub(r"[\w-]{0,20}\*{4,}[\w-]{0,20}", "[hidden]", message[:8000])
        failure.message = message[:_MAX_MESSAGE_CHARACTERS].encode(errors="replace").decode()
        failure.args = (failure.message,)
        return failure


def tool_choice(request: Request) -> str | None:
    """The choice to send now. Forcing a call on every step would never let a turn end."""
    choice = request.options.tool_choice
    if not request.tools or not (request.first_step or choice == "none"):
        return None
    offered = {"required", "none", *(tool.name for tool in request.tools)}
    return choice if choice in offered else None


def takes_temperature(request: Request) -> bool:
    """Whether one is set and accepted. OpenAI's models refuse it while they reason."""
    reasons = _REASONING_MODEL.match(request.model) and request.options.reasoning_effort != "none"
    return request.options.temperature is not None and not reasons


def _with_parameters(body: Json, request: Request) -> Json:
    """Add the operator's parameters. An object is merged into ours, and null removes a field."""
    for name, value in request.options.parameters.items():
        if name in RESERVED_PARAMETERS:
            continue
        if name == "tool_choice" and not (request.first_step and request.tools):
            continue
        if value is None:
            body.pop(name, None)
        elif name != "tool_choice" and type(value) is type(body.get(name)) is dict:
            body[name] = {**body[name], **value}
        else:
            body[name] = value
    return body
