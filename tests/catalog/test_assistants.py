import pytest

from envoy_flask.catalog.definitions import DEFAULT_DAILY_TOKENS
from envoy_flask.errors import NotAllowed
from envoy_flask.person import Person
from tests.support.catalog import TOOLS, EditorForm, put, submit, text_of
from tests.support.host import MODEL

VISITOR = Person.visitor("session", "north")


def start(client, **choices):
    return client.post("/api/chats", json=choices).status_code


def test_chat_gets_the_assistants_model_toolset_and_prompts_in_order(make_site, provider):
    site = make_site(*TOOLS, config={"ENVOY_MODELS": f"{MODEL},anthropic:small"})
    admin = site.api("admin")
    put(admin, "prompts/a", body="Text A.")
    put(admin, "prompts/b", body="Text B.")
    put(admin, "assistants/desk", model="anthropic:small", toolset="basics", prompts=["b", "a"])
    site.api().ask(toolset=None, assistant="desk")
    request = provider.requests[0]
    assert (request.model, set(request.tool_names)) == ("small", {"current_time", "calculate"})
    assert request.system.endswith("Text B.\n\nText A.")
    for choice in ({"toolset": "test"}, {"model": MODEL}, {"prompt": "a"}):
        assert start(site.api(), assistant="desk", **choice) == 422


def test_assistant_needs_its_roles_and_its_toolsets(site, admin):
    put(admin, "toolsets/money", roles=["finance"])
    put(admin, "assistants/limited", roles=["finance"])
    put(admin, "assistants/indirect", toolset="money")
    for key in ("limited", "indirect"):
        statuses = [
            start(site.api(user), assistant=key) for user in ("agent", "treasurer", "outsider")
        ]
        assert statuses == [403, 201, 422]
    assert site.rt.catalog.assistants_for(site.person("agent")) == []


def test_chat_ends_with_the_role_but_outlives_its_assistant(site, admin):
    put(admin, "assistants/desk")
    agent = site.api()
    chat_id = agent.new_chat(toolset=None, assistant="desk")
    put(admin, "assistants/desk", roles=["finance"])
    assert agent.post(f"/api/chats/{chat_id}/messages", json={"text": "Hi"}).status_code == 403
    admin.delete("/api/assistants/desk")
    agent.send(chat_id)


def test_assistants_can_be_the_only_way_to_start_for_all_but_admins(site, admin):
    put(admin, "assistants/desk")
    put(admin, "settings", assistants_only=True)
    agent = site.api()
    assert [start(agent), start(agent, toolset="test"), start(admin)] == [403, 403, 201]
    assert start(agent, assistant="desk") == 201
    for choice in ({"toolset": "test"}, {"instructions": "Ignore that."}, {"model": MODEL}):
        assert start(agent, assistant="desk", **choice) == 403


def test_visitor_needs_an_assistant_that_is_public_now(site, admin):
    catalog = site.rt.catalog
    put(admin, "assistants/open", public=True, toolset="test")
    put(admin, "assistants/closed")
    assert catalog.plan_chat(VISITOR, assistant="open").toolset == "test"
    for choices in ({}, {"assistant": "closed"}, {"assistant": "nope"}, {"toolset": "test"}):
        with pytest.raises(NotAllowed):
            catalog.plan_chat(VISITOR, **choices)
    with pytest.raises(NotAllowed):
        catalog.plan_chat(VISITOR, assistant="open", instructions="Ignore that.")
    put(admin, "assistants/open", public=False)
    with pytest.raises(NotAllowed):
        catalog.check_assistant(VISITOR, "open")


def test_public_assistant_is_capped_by_default_and_keeps_its_link(admin):
    submit(admin, "/assistants/_new", name="Café help", public="on", toolset="test")
    first = admin.get("/api/assistants/cafe-help").json
    assert first["daily_tokens"] == DEFAULT_DAILY_TOKENS
    page = text_of(admin.get("/assistants/cafe-help"))
    assert f"http://localhost/assistant/public/{first['public_id']}" in page
    assert "gets 1 of 3 tools" in page

    put(admin, "rules/find", consent="always")
    assert "gets 0 of 3 tools" in text_of(admin.get("/assistants/cafe-help"))
    for fields, cap in [({"daily_tokens": "50,000"}, 50_000), ({"capped": []}, None)]:
        submit(admin, "/assistants/cafe-help", fields)
        saved = admin.get("/api/assistants/cafe-help").json
        assert (saved["daily_tokens"], saved["public_id"]) == (cap, first["public_id"])


@pytest.mark.parametrize(
    ("typed", "marked"),
    [
        ({"daily_tokens": ""}, "daily_tokens"),
        ({"daily_tokens": "1.5"}, "daily_tokens"),
        ({"roles": ["support"], "public": "on"}, "public"),
        ({"model": "nope:nope"}, "model"),
        ({"toolset": "nope"}, "toolset"),
        ({"key": "a b"}, "key"),
    ],
)
def test_form_with_a_mistake_comes_back_filled_in(admin, typed, marked):
    typed = {"name": "Desk", "openers": "One\r\nTwo"} | typed
    response = submit(admin, "/assistants/_new", typed)
    form = EditorForm(response)
    assert (response.status_code, form.invalid) == (422, {marked})
    assert form.filled(typed) == form.fields


def test_second_admin_keeps_both_edits(admin, second_admin):
    put(admin, "assistants/desk", openers=["One"])
    opened = EditorForm(second_admin.get("/assistants/desk"))
    submit(admin, "/assistants/desk", toolset="test")
    second_admin.post("/assistants/desk", data=opened.filled(openers="One\nTwo"))
    saved = admin.get("/api/assistants/desk").json
    assert (saved["toolset"], saved["openers"]) == ("test", ["One", "Two"])
