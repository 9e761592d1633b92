"""Reading what a token endpoint answered, as services really answer."""

import math
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import httpx2

# The standard's word, then those of GitHub and Slack.
_DEAD_GRANT = ("invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked")
_PASSING = ("temporarily_unavailable", "server_error", "slow_down")


class NoToken(Exception):
    """It holds only the error's code or the status, as a description may quote a token."""

    def __init__(self, status: int, error: object) -> None:
        code = error[:60] if isinstance(error, str) else ""
        super().__init__(code or f"HTTP {status}, with no token")
        self.is_passing = status in (408, 429) or status >= 500 or code in _PASSING
        self.is_dead_grant = code in _DEAD_GRANT and not self.is_passing


def has_token(tokens: dict[str, Any]) -> bool:
    return isinstance(token := tokens.get("access_token"), str) and bool(token)


def standardised(response: httpx2.Response) -> httpx2.Response:
    """The answer as the standard would have it. Raises `NoToken`."""
    try:
        body = response.json()
    except ValueError:
        body = dict(parse_qsl(response.text.strip()))
    body = body if isinstance(body, dict) else {}
    error = body.pop("error", None)
    if error or not response.is_success or not has_token(body):
        raise NoToken(response.status_code, error)
    lifetime, end = _number(body.pop("expires_in", None)), _number(body.pop("expires_at", None))
    # Some services give a lifetime of 0 for a token that never expires.
    if end := (time.time() + lifetime if lifetime else end):
        body["expires_at"] = int(end)
    return httpx2.Response(200, json=body)


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    return None
