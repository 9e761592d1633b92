"""Slack, Teams and other chat channels, through Apprise, which the `channels` extra installs."""

import re
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import Field, field_validator

from envoy_flask.audit.outbox import Undelivered
from envoy_flask.forms import Form, require

INSTALL = "Channels need Apprise. Run: pip install 'envoy-flask[channels]'"
# Apprise also has services that act on this machine, which a web form must not reach.
_SERVICES = {
    *("discord", "gchat", "json", "jsons", "matrix", "matrixs", "mmost", "mmosts", "msteams"),
    *("ntfy", "ntfys", "rocket", "rockets", "slack", "tgram", "workflow", "workflows", "zulip"),
}
_MARKUP = re.compile(r"[<>\[\]*`~@&\\]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|\.(?=[^\W\d_]{2})")


class Channel(Form):
    address: str = Field(max_length=2000)
    owner: str | None = Field(default=None, max_length=200)
    role: str | None = Field(default=None, max_length=64)

    @field_validator("address")
    @classmethod
    def _be_a_service(cls, address: str) -> str:
        require(is_installed(), INSTALL)
        require("template=" not in unquote(address).lower(), "Leave out the template")
        service = _service(address)
        is_known = service and urlsplit(service.url()).scheme in _SERVICES
        require(is_known, "Give an incoming webhook's address, or an Apprise URL such as slack://…")
        return address

    @property
    def label(self) -> str:
        return str(_service(self.address).service_name)


def is_installed() -> bool:
    return find_spec("apprise") is not None


def inert(text: str, limit: int = 200) -> str:
    """One line in which no service or mail reader finds a link, a mention or formatting."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    line = line if len(line) <= limit else f"{line[:limit]}…"
    return _MARKUP.sub(lambda sign: chr(ord(sign[0]) + 0xFEE0), line)


def send(address: str, title: str, text: str) -> None:
    if not is_installed():
        raise Undelivered(INSTALL)
    from apprise import Apprise

    if not Apprise(address).notify(text, title, body_format="text"):
        raise Undelivered("The service did not take the message. The log has its answer.")


def _service(address: str) -> Any:
    from apprise import Apprise

    return Apprise.instantiate(address)
