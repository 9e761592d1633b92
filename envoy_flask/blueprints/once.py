"""Idempotent requests: a write that is repeated with the same key gets the first response.

The response may hold a secret, so it is encrypted with the key, which is never stored.
"""

import hashlib
import json
import time
import zlib
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass

from flask import Response, current_app, request, session
from sqlalchemy import delete

from envoy_flask import exact_json
from envoy_flask.blueprints import csrf
from envoy_flask.blueprints.access import access_of
from envoy_flask.blueprints.current import idempotency_key, person_or_none, rt
from envoy_flask.blueprints.view import NOTICES_KEY
from envoy_flask.db.encryption import Keyring, Unreadable
from envoy_flask.db.store import OUTAGES, CommitUnknown
from envoy_flask.db.tables.idempotency import IdempotencyKey, IdempotencyRecord
from envoy_flask.errors import Conflict

_UNDER_WAY = ""
_BROKE_OFF = "broke off"
_PATIENCE_SECONDS = 15
_LARGEST_BYTES = 500_000
_CLAIM = "envoy.once"
_COMMITS = "envoy.commits_before_view"


@dataclass(frozen=True)
class _Claim:
    once: IdempotencyKey
    keyring: Keyring


def answer_a_repeat() -> Response | None:
    view = current_app.view_functions[request.endpoint or ""]
    is_write = request.method not in ("GET", "HEAD", "OPTIONS")
    if not is_write or access_of(view).repeatable or request.blueprint == "envoy.mcp":
        return None
    if (key := idempotency_key()) is not None and (answer := _claim_or_answer(key)):
        return answer
    request.environ[_COMMITS] = rt.store.commits
    return None


def may_have_acted() -> bool:
    """Whether the view of a write has committed anything, or cannot tell."""
    if isinstance(request.environ.get("envoy.error"), CommitUnknown):
        return True
    return bool(request.environ.get(_COMMITS, rt.store.commits) < rt.store.commits)


def _claim_or_answer(key: str) -> Response | None:
    claim = _claim_of(key, [request.method, request.full_path, _contents()])
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        with rt.store.write() as db:
            if (earlier := claim.once.claim(db)) is None:
                claim.once.keep(db, _UNDER_WAY)
                request.environ[_CLAIM] = claim
                return None
        if earlier == _BROKE_OFF:
            break
        if earlier != _UNDER_WAY:
            return _opened(claim, earlier)
        time.sleep(0.1)
    raise Conflict("This was sent before, and may have taken effect. Reload to see whether it has.")


def keep_the_answer(response: Response) -> Response:
    """Store the response. A refusal, or a failure before any commit, frees the key instead."""
    claim = request.environ.pop(_CLAIM, None)
    if claim is None:
        return response
    broke_off = response.status_code >= 500 and may_have_acted()
    with suppress(*OUTAGES), rt.store.write() as db:
        if broke_off:
            claim.once.keep(db, _BROKE_OFF)
        elif response.status_code >= 400:
            db.execute(delete(IdempotencyRecord).filter_by(key=claim.once.key))
        else:
            claim.once.keep(db, _sealed(claim, response))
    return response


def earlier_answer(key: str) -> Response | None:
    """The stored response, for a page that the person left before it arrived."""
    claim, give_up = _claim_of(key, None), time.monotonic() + _PATIENCE_SECONDS
    unheard_until = time.monotonic() + 1
    while time.monotonic() < give_up:
        with rt.store.peek() as db:
            receipt = db.get(IdempotencyRecord, claim.once.key)
        if receipt and receipt.made == _BROKE_OFF:
            break
        if receipt and receipt.made != _UNDER_WAY:
            return _opened(claim, receipt.made)
        if receipt is None and time.monotonic() > unheard_until:
            break
        time.sleep(0.1)
    return None


def _claim_of(key: str, asked: object) -> _Claim:
    someone = person_or_none()
    # A visitor is known by their session alone.
    whose = [someone.owner, someone.id] if someone and not someone.is_visitor else csrf.csrf_token()
    once = IdempotencyKey.of(key, ["request", whose], [key, asked])
    assert once
    return _Claim(once, Keyring([f"{secret!r}{key}" for secret in rt.secret_keys]))


def _contents() -> object:
    if not request.form and not request.files:
        with suppress(ValueError, RecursionError):
            return exact_json.dumps(
                json.loads(request.get_data(), parse_float=exact_json.number), sort_keys=True
            )
        return hashlib.sha256(request.get_data()).hexdigest()
    files = []
    for _, file in request.files.items(multi=True):
        files.append((file.filename, hashlib.sha256(file.read()).hexdigest()))
        file.seek(0)
    fields = request.form.items(multi=True)
    return [[each for each in fields if each[0] not in ("csrf_token", "once", "context")], files]


def _sealed(claim: _Claim, response: Response) -> str:
    body = zlib.compress(response.get_data())
    if len(body) > _LARGEST_BYTES:
        return "too large"
    headers = [each for each in response.headers if each[0] in ("Content-Type", "Location")]
    notices = session.get(NOTICES_KEY)
    return claim.keyring.encrypt(
        json.dumps([response.status_code, headers, b64encode(body).decode(), notices])
    )


def _opened(claim: _Claim, sealed: str) -> Response:
    try:
        status, headers, body, notices = json.loads(claim.keyring.decrypt(sealed))
    except Unreadable:
        raise Conflict("This was sent before, and has taken effect.") from None
    if notices:
        session[NOTICES_KEY] = notices
    return Response(zlib.decompress(b64decode(body)), status, [*map(tuple, headers)])
