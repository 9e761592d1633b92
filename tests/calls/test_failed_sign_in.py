"""A sign-in that fails leads back to the chat that asked for it."""

import re
from html import unescape

import pytest

from envoy_flask import Credential, tool


@pytest.mark.parametrize("ending", ["&error=access_denied", "", "wrong-state"])
def test_failed_sign_in_leads_back_to_its_chat(make_site, oauth, waiting, ending):
    urls = {"authorize_url": f"{oauth.url}/authorize", "token_url": f"{oauth.url}/token"}

    @tool(credential=Credential("crm", client_id="envoy", **urls))
    def whoami() -> str:
        """Say who."""
        return "me"

    site = make_site(whoami)
    chat_id, call = waiting(site, ("whoami", {}))
    agent, connect = site.signed_in(), f"/connections/crm?call={call['id']}"
    assert "Back to the chat" in agent.get(connect).text
    url = unescape(re.search(r'href="(http[^"]+)"', agent.post(connect).text)[1])
    callback = oauth.callback_for(url)
    oauth.faults.append(({"error": "invalid_grant"}, 400))
    failed = agent.get(callback[callback.index("/connections") :] + ending)
    assert failed.location.endswith(f"/chats/{chat_id}#call-{call['id']}")
    assert "was not connected" in agent.get(f"/chats/{chat_id}").text
