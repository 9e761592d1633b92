"""An outside agent, with a token that was made as a person makes one."""

import re

from tests.support.host import ApiClient


def agent_of(site, user="agent", *, trusted=False, toolset="test"):
    form = {"label": "Editor", "agent": "on", "toolsets": toolset}
    page = site.signed_in(user).post("/tokens", data=form | ({"trusted": "on"} if trusted else {}))
    secret = re.search(r'id="new-token">([^<]+)', page.text)[1]
    return ApiClient(site, {"Authorization": f"Bearer {secret}"})


def request_of(name, arguments, id=1, **more):
    """The body of a call over MCP."""
    params = {"name": name, "arguments": arguments} | more
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
