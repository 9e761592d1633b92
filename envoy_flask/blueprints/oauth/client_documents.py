"""Client ID metadata documents: a client's id is an address, where it describes itself."""

import json
import re
import time
from copy import deepcopy
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import httpx2

from envoy_flask.errors import BadInput
from envoy_flask.providers.http.public import NotFetched, fetch_public

MAX_BYTES = 10_000
SECONDS = 5.0
_MAX_ID_LENGTH = 500
_MOST_KEPT = 128
_KEPT_SECONDS = 300
_ADDRESS = re.compile(r"https://([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(?P<path>/[^?#]+)(\?[^#]*)?")
_NO_SPACES = re.compile(r"[!-~]+")


def fetch_client_document(client_id: str) -> dict[str, Any]:
    """The document at `client_id`, at most five minutes old. `BadInput` says why there is none."""
    return deepcopy(_document(client_id, int(time.monotonic() // _KEPT_SECONDS)))


@lru_cache(_MOST_KEPT)
def _document(client_id: str, _period: int) -> dict[str, Any]:
    """A failure raises, and so is not kept."""
    try:
        body = fetch_public(_address(client_id), max_bytes=MAX_BYTES, seconds=SECONDS)
    except NotFetched as error:
        raise BadInput(f"The client's metadata document could not be fetched. {error}") from None
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise BadInput("The client's metadata document is not a JSON object.")
    if fault := _fault(document, client_id):
        raise BadInput(f"The client's metadata document is not valid: {fault}.")
    return document


def _address(client_id: str) -> httpx2.URL:
    refusal = BadInput(
        f"A client's id must be an https:// address of at most {_MAX_ID_LENGTH} characters, "
        "with a path, and with no user name, fragment, or . or .. in the path."
    )
    is_plain = len(client_id) <= _MAX_ID_LENGTH and _NO_SPACES.fullmatch(client_id)
    match = _ADDRESS.fullmatch(client_id) if is_plain else None
    if not match or {".", ".."} & set(unquote(match["path"]).split("/")):
        raise refusal
    try:
        address = httpx2.URL(client_id)
    except (httpx2.InvalidURL, UnicodeError):
        raise refusal from None
    if not address.raw_host or not (address.port is None or 0 < address.port < 2**16):
        raise refusal
    return address


def _fault(document: dict[str, Any], client_id: str) -> str | None:
    if document.get("client_id") != client_id:
        return "its client_id is not the address that it was fetched from"
    uris = document.get("redirect_uris")
    if not (isinstance(uris, list) and uris and all(isinstance(uri, str) and uri for uri in uris)):
        return "redirect_uris must be a list of one or more addresses"
    if not isinstance(document.get("client_name", ""), str):
        return "client_name must be text"
    method = str(document.get("token_endpoint_auth_method"))
    if "client_secret" in document or method.startswith("client_secret"):
        return "a document that anyone can read cannot use a client secret"
    return None
