"""The plugin's settings, and the `mcpServers` file that they name."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import json5
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)

Model = TypeVar("Model", bound=BaseModel)
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

REFERENCE = re.compile(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(r"auth|cookie|credential|key|pass|secret|token", re.IGNORECASE)
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
# Replacing anything shorter would garble ordinary text.
MIN_SECRET_LENGTH = 8

# Other clients' keys that are known to restrict nothing. Any other key might, so it is refused.
HARMLESS_IN_FILE = {"$schema", "_comment", "globalShortcut", "inputs", "preferences"}
HARMLESS_IN_SERVER = {
    *("_comment", "alwaysAllow", "autoApprove", "description", "gallery", "icon", "name"),
    *("source", "timeout", "transport", "transportType", "trust", "version"),
}


class McpSettings(BaseModel):
    """Each is read from `ENVOY_MCP_<FIELD>`."""

    config: Path
    connect_seconds: Seconds = 20
    check_seconds: Seconds = 30


class ConfigError(Exception):
    pass


class ToolRules(BaseModel):
    """What the file says of a tool. What the server says of it counts for nothing."""

    model_config = ConfigDict(extra="forbid")

    consent: Literal["always", "never"] = "always"
    access: Literal["read", "write"] = "write"
    roles: frozenset[str] | None = Field(default=None, min_length=1)
    timeout: Seconds = 120
    grantable: StrictBool | str = False
    returns: Literal["untrusted", "trusted"] | None = "untrusted"
    sends: StrictBool | None = None
    """Unless the file says, a read does."""
    targets: tuple[str, ...] = ()
    pinned: StrictBool = True


class SignIn(BaseModel):
    """Without a `client_id`, Envoy registers itself with the server."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    client_id: str = ""
    client_secret: str = Field(default="", repr=False)
    issuer: str = ""
    """The only authorization server that may be given the secret."""
    scopes: tuple[str, ...] | None = None


class ServerRules(ToolRules):
    description: str = ""
    oauth: Annotated[
        SignIn | None, BeforeValidator(lambda on: {} if on is True else None if on is False else on)
    ] = None
    tools: dict[str, ToolRules] = {}

    def of_tool(self, name: str) -> ToolRules:
        own = self.tools.get(name, ToolRules())
        return self.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


class Switch(BaseModel):
    """Read before the rest, as a server that is off need not be sound."""

    disabled: bool = False
    enabled: bool = True


class Entry(Switch):
    """One server in the file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    disabled_tools: frozenset[str] = Field(default=frozenset(), alias="disabledTools")
    exclude_tools: frozenset[str] = Field(default=frozenset(), alias="excludeTools")
    include_tools: frozenset[str] = Field(default=frozenset("*"), alias="includeTools")
    tools: frozenset[str] = frozenset("*")
    envoy: ServerRules = ServerRules()

    def offers(self, tool: str) -> bool:
        names = {tool, "*"}
        is_included = bool(names & self.include_tools and names & self.tools)
        return is_included and names.isdisjoint(self.disabled_tools | self.exclude_tools)

    @property
    def named_tools(self) -> set[str]:
        """Those that have rules of their own, or are turned off."""
        return {*self.envoy.tools, *self.disabled_tools, *self.exclude_tools} - {"*"}

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in given.items() if key not in HARMLESS_IN_SERVER}
        for key in ("roles", "pinned"):
            if key in kept and isinstance(rules := kept.get("envoy", {}), dict):
                if key in rules:
                    raise ValueError(f"`{key}` is given twice, so keep the one inside `envoy`")
                kept["envoy"] = rules | {key: kept.pop(key)}
        return kept

    @model_validator(mode="after")
    def _name_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("`url` must begin with https:// or http://")
        if self.envoy.oauth and not self.url:
            raise ValueError("`oauth` is for a server with a `url`")
        return self


@dataclass(frozen=True, repr=False)
class Server:
    name: str
    entry: Entry
    folder: Path
    """Where its command runs."""
    secrets: frozenset[str]

    def redact(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def read_servers(path: Path) -> tuple[list[Server], list[str]]:
    """The file's sound servers, and what is wrong with the rest."""
    servers, problems = [], []
    try:
        entries = _entries(path)
    except ConfigError as error:
        return [], [f"{path} {error}. Correct it or ENVOY_MCP_CONFIG, and restart."]
    for name, entry in entries.items():
        try:
            switch = _validated(Switch, entry)
            if switch.enabled and not switch.disabled:
                servers.append(_server(name, entry, path.absolute().parent))
        except ConfigError as error:
            problems.append(f"Server {name!r} is left out: {error}. Correct {path}, and restart.")
    return servers, problems


def _entries(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = json5.loads(text, allow_duplicate_keys=False)
        # json5 leaves an escaped emoji as two halves, which `json` joins.
        document = json.loads(json.dumps(document))
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError("is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"is not valid JSON: {str(error).replace('<string>:', 'line ')}"
        ) from None
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise ConfigError('has no "mcpServers" object')
    if unknown := sorted(document.keys() - HARMLESS_IN_FILE - {"mcpServers"}):
        raise ConfigError(
            f"has `{unknown[0]}` beside `mcpServers`, which may be meant to restrict the servers, "
            "so none is used. Rules go inside each server's `envoy`"
        )
    return entries


def _validated(model: type[Model], given: object) -> Model:
    if not isinstance(given, dict):
        raise ConfigError("it is not an object")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # Pydantic's own text quotes the values, which may be secrets.
        fault = error.errors()[0]
        place, words = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        if place in ServerRules.model_fields and fault["type"] == "extra_forbidden":
            words = "it belongs inside `envoy`"
        elif fault["type"] == "extra_forbidden":
            words = "Envoy does not know this key, and it may be meant as a restriction"
        raise ConfigError(f"`{place}`: {words}" if place else words) from None


def _server(name: str, given: dict[str, Any], folder: Path) -> Server:
    secrets: set[str] = set()
    expanded: dict[str, object] = {
        key: _expanded(given[key], secrets)
        for key in ("command", "args", "env", "cwd", "url", "headers")
        if key in given
    }
    if isinstance(rules := given.get("envoy"), dict) and "oauth" in rules:
        expanded["envoy"] = rules | {"oauth": _expanded(rules["oauth"], secrets)}
    entry = _validated(Entry, given | expanded)
    for key, value in (*entry.env.items(), *entry.headers.items()):
        if SECRET_NAME.search(key):
            secrets |= {value, value.rpartition(" ")[2]}
    for value in (entry.url, *entry.args, *entry.env.values(), *entry.headers.values()):
        secrets.update(PASSWORD_IN_URL.findall(value))
    long_enough = frozenset(secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH)
    return Server(name, entry, folder / entry.cwd, long_enough)


def _expanded(value: object, secrets: set[str]) -> object:
    """`value` with each `${NAME}` or `${NAME:-default}` filled in from the environment."""

    def look_up(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name.startswith("ENVOY_"):
            raise ConfigError(f"it refers to {name}, and Envoy's own settings go to no server")
        found: str | None = os.environ.get(name) or default
        if found is None:
            raise ConfigError(f"it refers to the environment variable {name}, which is not set")
        if SECRET_NAME.search(name):
            secrets.add(found)
        return found

    if isinstance(value, dict):
        return {key: _expanded(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, secrets) for item in value]
    return REFERENCE.sub(look_up, value) if isinstance(value, str) else value
