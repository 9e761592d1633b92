"""The JSON API for a person's own credentials. A value is never read back."""

from flask import Blueprint
from pydantic import BaseModel, Field

from envoy_flask.blueprints.api.bodies import typed
from envoy_flask.blueprints.current import person, rt
from envoy_flask.calls import credentials
from envoy_flask.forms import Form

bp = Blueprint("api_credentials", __name__, url_prefix="/api/credentials")


class CredentialBody(Form):
    value: str


class CredentialJson(BaseModel):
    key: str
    label: str
    signs_in: bool = Field(description="It is connected by OAuth, on the Connections page.")
    connected: bool


class CredentialsJson(BaseModel):
    credentials: list[CredentialJson]


@bp.get("")
@typed()
def index() -> CredentialsJson:
    """List the credentials that tools ask for, and which this user has connected."""
    declared = credentials.declared_in(rt.catalog.inventory(person().owner))
    connected = credentials.connected(rt.calls, person())
    return CredentialsJson(credentials=[_json(d, key in connected) for key, d in declared.items()])


@bp.put("/<key>")
@typed()
def connect(key: str, body: CredentialBody) -> CredentialJson:
    """Store this user's token. Their calls that wait for it go on."""
    credentials.paste(rt.calls, person(), key, body.value)
    return _json(credentials.find(rt.calls, person(), key), True)


@bp.delete("/<key>")
@typed()
def remove(key: str) -> CredentialJson:
    """Delete this user's token."""
    credentials.remove(rt.calls, person(), key)
    return _json(credentials.find(rt.calls, person(), key), False)


def _json(found: credentials.Declared, connected: bool) -> CredentialJson:
    own = found.credential
    return CredentialJson(key=own.key, label=own.name, signs_in=own.signs_in, connected=connected)
