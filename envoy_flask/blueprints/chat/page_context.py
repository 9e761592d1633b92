"""What a host's page says that a person is looking at. It travels through the browser, signed."""

from flask import request
from itsdangerous import BadData, SignatureExpired, URLSafeTimedSerializer

from envoy_flask.blueprints.current import person, rt
from envoy_flask.chats.sending import Context
from envoy_flask.errors import NotAllowed
from envoy_flask.person import Person

LIFETIME_SECONDS = 12 * 3600


def sign(reader: Person, text: str, is_untrusted: bool = True) -> str:
    return _signer(reader).dumps([text, "untrusted" if is_untrusted else None])


def received() -> Context:
    """What came with this request's message, which may be nothing."""
    signed = request.form.get("context")
    if not signed:
        return Context()
    try:
        return Context(*_signer(person()).loads(signed, max_age=LIFETIME_SECONDS))
    except SignatureExpired:
        problem = "This page has been open too long to be shared."
    except BadData:
        problem = "What this page shares was not signed for you."
    raise NotAllowed(f"{problem} Reload it and send again; your text stays here.")


def _signer(reader: Person) -> URLSafeTimedSerializer:
    # The salt binds a signature to one person, and the last key is the one that signs.
    salt = repr(("envoy-page-context", reader.is_visitor, reader.owner, reader.id))
    keys = [key.encode() if isinstance(key, str) else key for key in reversed(rt.secret_keys)]
    return URLSafeTimedSerializer(keys, salt=salt)
