"""Connections with token endpoints as they really answer."""

import json

import pytest
from sqlalchemy import update

from envoy_flask import Credential, TokenRejected, ToolContext, tool
from envoy_flask.db.tables.credential import StoredCredential
from envoy_flask.tools.errors import DeclarationError
from tests.support.oauth_server import PASSING_FAULTS, form_encoded, sign_in
from tests.support.shop import outcome


def crm(oauth, kind=Credential, **more):
    urls = {"authorize_url": f"{oauth.url}/authorize", "token_url": f"{oauth.url}/token"}
    return kind("crm", client_id="envoy", **urls, **more)


@pytest.fixture
def connected(make_site, oauth):
    def connected(**more):
        @tool(credential=crm(oauth, **more))
        def whoami(ctx: ToolContext) -> str:
            """Say who."""
            if ctx.credential not in oauth.access_tokens:
                raise TokenRejected
            return "You"

        site = make_site(whoami)
        sign_in(oauth, site.signed_in(), "crm")
        return site

    return connected


def call(site):
    ended = outcome(site.api(), ("whoami", {}))
    return "ok" if ended["status"] == "ok" else ended["result"]["type"]


def test_only_a_dead_grant_ends_a_connection(connected, oauth):
    oauth.lifetime = -5
    site = connected()
    for fault in PASSING_FAULTS:
        oauth.faults = [fault]
        assert (call(site), call(site)) == ("error", "ok"), fault
    oauth.faults = [({"error": "invalid_grant"}, 400)]
    assert (call(site), call(site)) == ("not_connected", "not_connected")


def test_fault_in_a_subclass_keeps_the_connection(connected, oauth, caplog):
    class Faulty(Credential):
        def refresh(self, settings, tokens):
            raise KeyError(tokens["access_token"])

    oauth.lifetime = -5
    site = connected(kind=Faulty)
    assert (call(site), call(site)) == ("error", "error")
    assert ("KeyError" in caplog.text, oauth.access_tokens[0] in caplog.text) == (True, False)


def test_renewal_without_a_refresh_token_keeps_the_old_one(connected, oauth):
    oauth.lifetime, oauth.rotates = -5, False
    site = connected()
    oauth.reshape = lambda tokens: tokens | {"refresh_token": None}
    assert (call(site), call(site), oauth.refreshes) == ("ok", "ok", 2)


@pytest.mark.parametrize(("place", "shape"), [("form", dict), ("header", form_encoded)])
def test_secret_and_token_travel_either_way(connected, oauth, place, shape):
    oauth.lifetime, oauth.secret, oauth.secret_in, oauth.reshape = -5, "hush", place, shape
    assert (call(connected(client_secret="hush")), oauth.refreshes) == ("ok", 1)


@pytest.mark.parametrize(
    ("refresh", "then"), [({}, "ok"), ({"refresh_token": ""}, "not_connected")]
)
def test_rejected_token_is_renewed_or_asked_for(connected, oauth, refresh, then):
    oauth.reshape = lambda tokens: tokens | {"expires_in": None} | refresh
    site = connected()
    assert (call(site), oauth.refreshes) == ("ok", 0)
    oauth.access_tokens.clear()
    assert (call(site), call(site)) == ("error", then)


@pytest.mark.parametrize(("kept", "then"), [(["refresh_token"], "ok"), ([], "not_connected")])
def test_error_that_was_stored_as_the_tokens_is_mended(connected, oauth, kept, then):
    issued = {}
    oauth.reshape = lambda tokens: issued.update(tokens) or tokens
    site = connected()
    broken = {"message": "Slow down"} | {key: issued[key] for key in kept}
    sealed = site.rt.calls.keyring().encrypt(json.dumps(broken))
    with site.rt.store.write() as session:
        session.execute(update(StoredCredential).values(sealed_tokens=sealed))
    assert call(site) == then


def test_extra_parameters_reach_the_service_but_replace_none_of_envoys(oauth):
    offline = crm(oauth, authorize_params={"access_type": "offline"})
    assert "access_type=offline" in offline.begin(None, f"{oauth.url}/back")["url"]
    with pytest.raises(DeclarationError, match="'state'"):
        crm(oauth, authorize_params={"state": "fixed"})
