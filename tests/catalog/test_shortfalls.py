"""An assistant that has lost tools says so, to admins and in its chats."""

import json

import pytest

from tests.support.catalog import put, text_of


def pages_of(site, admin, toolset):
    put(admin, "assistants/desk", name="Desk", toolset=toolset)
    agent = site.signed_in()
    chat = agent.post("/api/chats", json={"assistant": "desk"}).json["id"]
    return lambda: [
        text_of(admin.get("/assistants")),
        text_of(admin.get("/assistants/desk")),
        text_of(agent.get(f"/chats/{chat}")),
        text_of(agent.get("/panel?assistant=desk")),
    ]


@pytest.mark.parametrize("toolset", ["basics", "mixed"])
def test_plugin_that_is_off_is_named(site, admin, toolset):
    put(admin, "toolsets/mixed", tools=["find", "calculate"])
    pages = pages_of(site, admin, toolset)
    assert not any("switched off" in page or "cannot use" in page for page in pages())
    off = {"plugin": "basics", "scope": "off", "opened": json.dumps({"state": "on"})}
    site.signed_in("operator").post("/plugins/switch", data=off)
    assert ["The plugin basics is switched off." in page for page in pages()] == [True] * 4


def test_toolset_that_is_limited_to_other_roles_is_told(site, admin):
    put(admin, "toolsets/own", tools=["find"])
    pages = pages_of(site, admin, "own")
    assert not any("limited to the role" in page for page in pages())
    put(admin, "toolsets/own", tools=["find"], roles=["finance"])
    assert ["limited to the role finance" in page for page in pages()] == [True] * 4
    put(admin, "assistants/desk", name="Desk", toolset="own", roles=["finance"])
    assert "limited to the role" not in text_of(admin.get("/assistants"))
