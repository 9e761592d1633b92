"""Sorting a provider's failures into kinds, and what a person can do about each."""

import html
import json
import math
import re
import time
from contextlib import suppress
from typing import Any

from werkzeug.http import parse_date

from envoy_flask.providers.base import FailureKind, ProviderError

_ADVICE: dict[str, tuple[str, str]] = {
    "bad_key": (
        "The provider refused the key",
        "An operator can enter a new key on the Providers page, or correct it in the environment.",
    ),
    "quota": (
        "The provider account is out of credit",
        "An operator can add credit or raise the limit with the provider. Or switch the model.",
    ),
    "rate_limit": ("The provider is limiting requests", "Wait a moment, then retry."),
    "unavailable": ("The provider is unavailable", "Retry in a while, or switch the model."),
    "server": ("The provider had an error", "Retry. If it keeps failing, switch the model."),
    "invalid_request": (
        "The provider refused the request",
        "An operator can check the model's name, address and options. Or switch the model.",
    ),
    "context_too_long": (
        "This chat is too long for the model",
        "Start a new chat, delete a long turn, or switch to a model with a larger window.",
    ),
    "timeout": (
        "The provider did not answer",
        "Retry. If it keeps failing, an operator can check the provider's address.",
    ),
    "ended_early": ("The reply broke off", "Retry to ask for it again."),
    "endless": ("The reply did not end", "Ask for something shorter, or switch the model."),
    "policy": (
        "The provider stopped this under its usage policy",
        "Envoy does not ask again. Edit the message or delete the turn before you go on.",
    ),
}

# A failure in mid-stream has no status of its own, only one of these names.
_STATUS_OF_NAME = {
    "authentication_error": 401,
    "permission_error": 403,
    "invalid_api_key": 401,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "timeout_error": 408,
}
_QUOTA = re.compile(
    r"insufficient_quota|billing_(error|hard_limit)|credit balance is too low"
    r"|(spend|usage)_limit_(reached|exceeded)|reached your .{0,30}(usage|spend(ing)?) limit",
    re.I,
)
# These three are matched against an error's codes, never its words.
_POLICY = re.compile(r"_policy(_violation)?\b|\bcontent_filter\b")
_OF_A_FILE = re.compile(r"(\b|_)(image|pdf|file)(\b|_)")
_BOTCHED_CALL = re.compile(r"tool_use_failed|output_parse_failed")
_HTML = re.compile(r"\s*<(!doctype|html|head|body|\?xml|!--|title|h1|center)", re.I)
_TITLE = re.compile(r"<(?:title|h1)[^<>]*>([^<]+)", re.I)
_BAD_KEY = re.compile(r"api key not valid|incorrect api key|pass a valid api key", re.I)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large"
    r"|(prompt|input) (is )?too long|maximum (context|prompt) length|reduce the length of the"
    r"|exceed\w* .{0,40}context|context (length|window|size).{0,40}exceed"
    r"|input token count.{0,40}exceeds|(longer|greater|larger) than .{0,30}context"
    r"|context.{0,20}overflow|max_new_tokens. must be",
    re.I,
)


def advice(kind: str) -> tuple[str, str]:
    """A title and a fix, to show around the provider's own message."""
    return _ADVICE.get(kind, ("The reply failed", "Retry, or switch the model."))


def from_response(status: int, text: str, retry_after: str | None = None) -> ProviderError:
    """The failure that an HTTP answer other than 200 stands for."""
    if 300 <= status < 400:
        return ProviderError(
            "invalid_request",
            f"The address answered with a redirect ({status}). Envoy follows none, so that the "
            "key goes nowhere else: configure the final address.",
        )
    body = _parsed(text)
    if isinstance(body, str) and _HTML.match(body):
        title = " ".join(html.unescape(found[1]).split()) if (found := _TITLE.search(body)) else ""
        body = f"A web page came in place of an answer, with status {status}. {title}"
    failure = from_body(body or f"The provider answered with status {status}.", status)
    failure.retry_after = seconds_to_wait(retry_after or "")
    return failure


def from_body(body: Any, status: int | None = None, unwraps: int = 2) -> ProviderError:
    """The failure that an error object stands for, in any provider's shape."""
    if isinstance(body, list) and body:  # Gemini wraps it in a list.
        body = body[0]
    outer = body if isinstance(body, dict) else {"message": body}
    error = outer.get("error")
    inner = error if isinstance(error, dict) else outer
    places = (inner.get("message"), error, outer.get("message"), outer.get("detail"))
    message = next((text for text in places if text and isinstance(text, str)), None)
    message = (message or json.dumps(body, ensure_ascii=False)).strip()
    names = ("status_code", "code", "status", "type", "error_code")
    details = inner.get("details") if isinstance(inner.get("details"), dict) else {}
    codes = [
        str(value)
        for name in names
        for part in (inner, details)
        if part and (value := part.get(name))
    ]
    status = status or _status(codes)
    # OpenRouter wraps the error of the provider behind it.
    metadata = inner.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw")) and unwraps:
        return from_body(_parsed(raw) if isinstance(raw, str) else raw, status, unwraps - 1)
    code = " ".join(codes)[:200]
    if isinstance(metadata, dict) and "flagged_input" in metadata:
        code += " content_filter"
    return ProviderError(_kind(status, code, message[:2000]), message, status=status, code=code)


def is_about_a_file(error: ProviderError) -> bool:
    in_words = re.search(r"image|pdf|\bdocuments?\b|\bfiles?\b", error.message, re.I)
    return error.kind == "invalid_request" and bool(in_words or _OF_A_FILE.search(error.code))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _status(codes: list[str]) -> int | None:
    for code in codes:
        if re.fullmatch(r"[45][0-9][0-9]", code):
            return int(code)
        if code in _STATUS_OF_NAME:
            return _STATUS_OF_NAME[code]
        if _OF_A_FILE.search(code):
            return 400
    return None


def _kind(status: int | None, code: str, message: str) -> FailureKind:
    signs = f"{code} {message}"
    if _POLICY.search(code) and not _OF_A_FILE.search(code):
        return "policy"
    if _BOTCHED_CALL.search(code):
        return "server"
    if status == 402 or _QUOTA.search(signs):
        return "quota"
    if status in {401, 403} or _BAD_KEY.search(signs):
        return "bad_key"
    if status == 429:
        return "rate_limit"
    if status in {503, 529}:
        return "unavailable"
    if status == 408:
        return "timeout"
    if status == 413 or ((status is None or status <= 500) and _TOO_LONG.search(signs)):
        return "context_too_long"
    return "server" if status is None or status >= 500 else "invalid_request"


def seconds_to_wait(retry_after: str) -> float | None:
    """A `Retry-After` header, which holds seconds or a date. None if it holds neither."""
    with suppress(ValueError, OverflowError):
        moment = parse_date(retry_after)
        seconds = moment.timestamp() - time.time() if moment else float(retry_after)
        return max(seconds, 0) if math.isfinite(seconds) else None
    return None
