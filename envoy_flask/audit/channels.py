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
    *("discord", "gchat", "json", "jsons", "matrix", "matrixs", "mmost", "mmosts"),
    *("ntfy", "ntfys", "rocket", "rockets", "slack", "tgram", "workflow", "workflows", "zulip"),
}
_MARKUP = re.compile(r"[<>\[\]*`~&\\]|(?<![^\W_])_|_(?![^\W_])")
# Set between zero-width spaces, these look the same but join no address or mention.
_JOINTS = r"@|:(?=//)|\.(?=[^\W\d_]{2})|(?<=www)\."
# At worst a link to write to it, unless it holds a word that calls a whole room, or has a path.
_EMAIL = (
    r"(?<![\w.+@/-])[\w.+-]*[^\W_]@(?!everyone|here|(?:all|channel|room)\b)"
    r"[\w-]++(?:\.[\w-]++)++(?![@/:?#]\S)"
)
_EMAIL_OR_JOINT = re.compile(f"({_EMAIL})|{_JOINTS}", re.IGNORECASE)
_WEB_ADDRESS = re.compile(
    r"(?<![^\s(\"])[^\s(\"@]*\u200b[.:]\u200b[^\s)\"@]*?(?=[.,]?(?![^\s)\"]))"
)
# Apprise hands these the text as it is, and they make no link of what is set as code.
_WITH_CODE = ("discord", "mmost", "zulip")
_OWN_LINK = re.compile(r"https?://\S+")
_ONE_ADDRESS = "Give one address. Add another channel for each of the others"


class Channel(Form):
    address: str = Field(max_length=2000)
    owner: str | None = Field(default=None, max_length=200)
    role: str | None = Field(default=None, max_length=64)

    @field_validator("address")
    @classmethod
    def _be_a_service(cls, address: str) -> str:
        require(is_installed(), INSTALL)
        require("template=" not in unquote(address).lower(), "Leave out the template")
        require(_is_one(address), _ONE_ADDRESS)
        require(
            not address.lower().startswith("msteams:"),
            "Apprise has no msteams:// any more. Give the address of a Teams workflow's webhook",
        )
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
    """One line in which no service or mail reader finds a web link, a mention or formatting."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    line = line if len(line) <= limit else f"{line[:limit]}…"
    line = _MARKUP.sub(lambda sign: chr(ord(sign[0]) + 0xFEE0), line)
    return _EMAIL_OR_JOINT.sub(lambda found: found[1] or f"\u200b{found[0]}\u200b", line)


def send(address: str, title: str, text: str) -> None:
    """Users' words in `text` must be `inert`, so that any link in it is Envoy's own."""
    if not is_installed():
        raise Undelivered(INSTALL)
    from apprise import Apprise, OverflowMode

    if not _is_one(address) or not (service := _service(address)):
        raise Undelivered("This is not one address that Apprise knows. Add the channel anew.")
    if service.overflow_mode == OverflowMode.UPSTREAM:
        service.overflow_mode = OverflowMode.SPLIT
    body_format, scheme = "text", urlsplit(service.url()).scheme
    if scheme.startswith(_WITH_CODE) and "format=" not in unquote(address).lower():
        text = _WEB_ADDRESS.sub(lambda found: f"`{found[0]}`".replace("\u200b", ""), text)
    elif scheme.startswith(("workflow", "gchat")):
        # These read only Markdown, and Apprise would escape the link's signs in plain text.
        body_format = "markdown"
        text = _OWN_LINK.sub(r"[\g<0>](\g<0>)", text).replace("\n•", "\n\n•")
    if not Apprise(service).notify(text, title, body_format=body_format):
        raise Undelivered("The service did not take the message. The log has its answer.")


def _is_one(address: str) -> bool:
    from apprise.utils.parse import parse_urls

    return "://" not in address or len(parse_urls(address)) == 1  # type: ignore[no-untyped-call]


def _service(address: str) -> Any:
    from apprise import Apprise

    return Apprise.instantiate(address)
