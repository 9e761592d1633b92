"""Encrypting the secrets that are kept in the database, under the application's secret key.

A column that holds one is named `sealed_…`, which is how rotation finds it.
"""

import base64
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


class Unreadable(Exception):
    """None of the secret keys encrypted this value."""


class Keyring:
    """Encrypts with the first key, and decrypts with any."""

    def __init__(self, secret_keys: Sequence[str | bytes]) -> None:
        self._fernet = MultiFernet(map(_derived, secret_keys))

    def encrypt(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def decrypt(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise Unreadable from None

    def opens(self, sealed: str) -> bool:
        try:
            self.decrypt(sealed)
        except Unreadable:
            return False
        return True


def _derived(secret_key: str | bytes) -> Fernet:
    material = secret_key.encode() if isinstance(secret_key, str) else secret_key
    key = HKDF(SHA256(), length=32, salt=None, info=b"envoy stored secrets").derive(material)
    return Fernet(base64.urlsafe_b64encode(key))
