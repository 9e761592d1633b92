"""Signing under the secret key, apart from everything else that the key is used for."""

import hmac
import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy.orm import Session

from envoy_flask.db.tables.seal import SignedNote

SECRET_KEYS = "secret_keys"
"""Names, in a session's `info`, the function that gives the key in use and then the old ones."""


class Signer:
    """Signs with the first key, and accepts any."""

    def __init__(self, secret_keys: Sequence[str | bytes]) -> None:
        self._keys = [key.encode() if isinstance(key, str) else key for key in secret_keys]

    @classmethod
    def of(cls, session: Session) -> "Signer":
        return cls(session.info[SECRET_KEYS]())

    def sign(self, purpose: str, text: str) -> str:
        return _signature(self._keys[0], purpose, text)

    def accepts(self, purpose: str, text: str, signature: object) -> bool:
        given = str(signature).encode()
        expected = (_signature(key, purpose, text).encode() for key in self._keys)
        return any(hmac.compare_digest(given, each) for each in expected)


def _signature(key: bytes, purpose: str, text: str) -> str:
    return hmac.digest(_key_for(key, purpose), text.encode(), "sha256")[:16].hex()


@lru_cache
def _key_for(key: bytes, purpose: str) -> bytes:
    return hmac.digest(key, f"envoy ledger seal: {purpose}".encode(), "sha256")


def write_note(session: Session, name: str, content: dict[str, Any]) -> None:
    body = json.dumps(content)
    session.merge(SignedNote(name=name, body=body, signature=Signer.of(session).sign(name, body)))
    session.flush()


def read_note(session: Session, name: str) -> dict[str, Any] | None:
    """None unless it is there, and one of the secret keys signed it."""
    note = session.get(SignedNote, name)
    if note is None or not Signer.of(session).accepts(name, str(note.body), note.signature):
        return None
    return dict(json.loads(note.body))
