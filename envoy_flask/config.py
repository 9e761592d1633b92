"""Settings. Each is `ENVOY_<NAME>`, read from the Flask config and then the environment."""

import json
import os
from collections.abc import Mapping
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
)

from envoy_flask.errors import SetupError
from envoy_flask.forms import Form

MB = 1024 * 1024


def _split_at_commas(value: object) -> object:
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def is_private_channel(url: str) -> bool:
    """Whether a secret may be sent there: over HTTPS, or to this machine."""
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    is_local = address.scheme == "http" and address.hostname in ("localhost", "127.0.0.1", "::1")
    return is_local or (address.scheme == "https" and bool(address.hostname))


def lookup(config: Mapping[str, Any], key: str) -> Any:
    """A value from the Flask config or else the environment. An empty one counts as unset."""
    for source in (config, os.environ):
        if source.get(key) not in (None, ""):
            return source[key]
    return None


class Settings(Form):
    model_config = ConfigDict(frozen=True, strict=False)

    data_dir: Path | None = None
    database_url: str | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    secret_key: str | None = Field(default=None, repr=False)
    old_secret_keys: Names = Field(default=(), repr=False)
    metrics_token: str | None = Field(default=None, repr=False)
    public_url: str | None = None
    trusted_proxies: NonNegativeInt = 0
    plugins: Names | None = None

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_roles_claim: str | None = None
    oidc_roles: dict[str, Names] | None = None
    oidc_lapse_days: int = Field(default=7, ge=1, le=3650)
    password_sign_in: bool = True

    smtp_url: str | None = Field(default=None, repr=False)
    mail_from: str | None = None
    notify_delay_seconds: Seconds = 30

    models: Names = ()
    preamble: str = ""
    max_steps: PositiveInt = 10
    provider_retries: NonNegativeInt = 3
    provider_timeout_seconds: Seconds = 210

    lease_seconds: Seconds = 30
    drain_seconds: Seconds = 60
    database_timeout_seconds: Seconds | None = None
    max_queue_seconds: Seconds = 300
    step_threads: PositiveInt = 400
    call_threads: PositiveInt = 64
    threads_per_tool: PositiveInt = 16
    max_turns_per_user: PositiveInt = 20
    max_open_calls: PositiveInt = 200
    max_calls_per_minute: PositiveInt = 12_000
    max_open_runs: PositiveInt = 200
    agent_wait_seconds: Seconds = 3
    max_sockets: NonNegativeInt = 1200
    max_streams_per_user: PositiveInt = 50

    max_message_chars: PositiveInt = 200_000
    max_reply_chars: PositiveInt = 1_000_000
    max_reply_seconds: Seconds = 3600
    max_body_bytes: PositiveInt = 2 * MB
    max_attachment_bytes: PositiveInt = 20 * MB
    max_attachments: PositiveInt = 5
    max_unpacked_bytes: PositiveInt = 50 * MB
    max_json_depth: PositiveInt = 64
    max_argument_chars: PositiveInt = MB
    max_calls_per_step: PositiveInt = 32
    max_result_bytes: PositiveInt = MB
    max_result_chars: PositiveInt = 20_000
    max_failed_sign_ins: PositiveInt = 10

    visitor_chats_per_hour: PositiveInt = 10
    visitor_messages_per_hour: PositiveInt = 60
    visitors_per_address: PositiveInt = 5
    visitor_message_chars: PositiveInt = 4000

    @classmethod
    def load(cls, config: Mapping[str, Any]) -> Self:
        values = {name: lookup(config, f"ENVOY_{name.upper()}") for name in cls.model_fields}
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            # The value stays out of the message and the traceback: it may be a secret.
            path, problem = next(cls.faults(error))
            raise SetupError(f"ENVOY_{path[0].upper()} is not valid. {problem}") from None

    @property
    def database_timeout(self) -> float:
        """Half a lease leaves time to renew it over a new connection."""
        return self.database_timeout_seconds or max(self.lease_seconds / 2, 2)

    @field_validator("models")
    @classmethod
    def _name_a_provider(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        for model in models:
            provider, _, name = model.partition(":")
            if not provider or not name:
                raise ValueError(f"Write {model!r} as provider:model, such as ollama:qwen3:8b")
        return models

    @field_validator("database_url")
    @classmethod
    def _name_the_driver(cls, url: str) -> str:
        scheme, separator, rest = url.partition("://")
        if scheme in ("postgres", "postgresql") and separator:
            return f"postgresql+psycopg://{rest}"
        if not separator or scheme.partition("+")[0] not in ("sqlite", "postgresql"):
            raise ValueError("It must begin with sqlite:/// or postgresql://")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _be_an_issuer(cls, url: str) -> str:
        if not is_private_channel(url) or "@" in urlsplit(url).netloc or "?" in url:
            raise ValueError("It must begin with https://, and hold no password or query")
        return url

    @field_validator("oidc_roles", mode="before")
    @classmethod
    def _be_a_mapping(cls, value: object) -> object:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise ValueError('Write it as JSON, such as {"it-staff": ["admin"]}') from None

    @field_validator("redis_url")
    @classmethod
    def _be_redis(cls, url: str) -> str:
        if not url.startswith(("redis://", "rediss://")):
            raise ValueError("It must begin with redis:// or rediss://")
        return url

    @field_validator("smtp_url")
    @classmethod
    def _be_smtp(cls, url: str) -> str:
        try:
            address = urlsplit(url)
            is_whole = (
                address.scheme in ("smtp", "smtps") and address.hostname and address.port != 0
            )
            # With a bare / in it, the password's start would be read as a port.
            is_whole = is_whole and "@" not in address.path + address.query + address.fragment
        except ValueError:
            is_whole = False
        if not is_whole:
            raise ValueError(
                "Write it as smtp://name:password@host:587, or with smtps://. Percent-encode "
                "the signs in the name and password, such as / as %2F, ? as %3F and # as %23"
            )
        if address.query == "tls=off" and address.password:
            raise ValueError("A password is never sent in clear. Leave out ?tls=off")
        return url

    @field_validator("mail_from")
    @classmethod
    def _be_a_sender(cls, sender: str) -> str:
        if "@" not in parseaddr(sender)[1] or not sender.isprintable():
            raise ValueError("Write it as envoy@example.com, or Envoy <envoy@example.com>")
        return sender

    @field_validator("public_url")
    @classmethod
    def _be_absolute(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            raise ValueError("It must be the address of Envoy's first page, with https://")
        return url.rstrip("/")
