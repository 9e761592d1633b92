import pytest

from envoy_flask import Secret, tool
from tests.support.catalog import TOOLS, EditorForm, put, submit, text_of
from tests.support.provider_server import Reply

LONG = "0.12345678901234567890123"


@tool(access="read")
def check_pin(card: int, pin: Secret[str]) -> dict:
    """Check a card."""
    return {"valid": True, "note": None}


@pytest.fixture
def site(make_site):
    site = make_site(*TOOLS, check_pin)
    put(site.api("admin"), "assistants/desk", toolset="test")
    return site


def test_the_api_the_editor_and_history_keep_every_digit(site, admin):
    api = site.api("admin")
    results = f'[{{"tool": "find", "result": [{LONG}, null, 1, "\\ud800"]}}]'
    body = f'{{"assistant": "desk", "messages": ["Hi"], "results": {results}}}'
    assert LONG in api.put("/api/cases/a", data=body, content_type="application/json").text
    assert submit(admin, "/cases/a", says="Hello").status_code == 302
    assert LONG in api.get("/api/cases/a").text
    for typed in (f"[{LONG}4, 1]", f"[{LONG}5, 1]", f"[{LONG}5, true]"):
        submit(admin, "/cases/a", {"results-1-result_json": typed})
        assert typed in api.get("/api/cases").text
        assert typed in text_of(admin.get("/changes?kind=case"))
    assert "1 check" in text_of(admin.get("/cases"))
    assert "It has cases" in api.delete("/api/assistants/desk").text
    assert api.delete("/api/cases/a").status_code == 200
    assert api.get("/api/cases/a").status_code == 404


def test_a_refused_case_says_where_and_keeps_what_was_typed(admin):
    row = {"results-1-tool": "find", "results-1-result_json": "{oops"}
    refused = submit(admin, "/cases/_new", row, assistant="desk", messages="Hi")
    assert refused.status_code == 422
    assert "#1: Write the result as JSON" in text_of(refused)
    assert EditorForm(refused).fields["results-1-result_json"] == "{oops"
    more = submit(admin, "/cases/_new", row, more="1")
    assert "results-2-tool" in EditorForm(more).fields
    assert admin.get("/api/cases").json == {"cases": []}


@pytest.mark.parametrize("source", ["chat", "feedback"])
def test_a_case_comes_filled_in_with_secrets_masked(site, admin, provider, source):
    calls = [("check_pin", {"card": 7, "pin": "hunter22"}), ("find", {"order_id": 1})]
    provider.script(Reply(calls=calls), Reply("Fine."))
    agent = site.api("agent")
    shared = chat_id = agent.ask("My pin is hunter22", assistant="desk", toolset=None)["id"]
    assert admin.get(f"/cases/_new?chat={chat_id}").status_code == 404
    if source == "chat":
        agent.put(f"/api/chats/{chat_id}/readers/role:admin")
        assert "Make a case" in admin.get(f"/shared/{chat_id}").text
    else:
        put(agent, f"chats/{chat_id}/turns/1/feedback", rating="down")
        shared = admin.get("/api/feedback").json["feedback"][0]["id"]
        assert f'/cases/_new?feedback={shared}"' in admin.get("/review").text
    path = f"/cases/_new?{source}={shared}"
    assert site.signed_in("outsider").get(path).status_code == 404
    assert "hunter22" not in admin.get(path).text

    assert submit(admin, path, {"calls-remove": "2"}, never="refund").status_code == 302
    case = admin.get("/api/cases/desk-1").json
    checked = {"tool": "check_pin", "arguments": {"card": 7}}
    assert case["messages"] == ["My pin is ••••••••"]
    assert case["results"] == [
        checked | {"result": {"valid": True, "note": None}},
        {"tool": "find", "arguments": {"order_id": 1}, "result": "shipped"},
    ]
    assert case["expect"] == {"calls": [checked], "never": ["refund"], "says": [], "never_says": []}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (
            "Find the order, note the reason and offer a refund(s). Call us. Use the right tool.",
            None,
        ),
        (
            "Use order_id to find it. Mail check_pin@example.com, see refund_policy. Call eBay.",
            None,
        ),
        ("Use the `find` tool, and greet {first_name}.", None),
        ("Use the refund tool.", "refund"),
        ("Try `refund` first.", "refund"),
        ("Start with check_pin.", "check_pin"),
        ("Start with check_pins.", "check_pins"),
        ("Call cancel_order if asked.", "cancel_order"),
        ("Use cancel_order to cancel.", "cancel_order"),
    ],
)
def test_a_prompt_that_names_a_tool_which_its_assistant_lacks(admin, site, body, named):
    api = site.api("admin")
    put(api, "prompts/tone", body="Be brief.")
    put(api, "toolsets/few", tools=["find"])
    put(api, "assistants/desk", toolset="few", prompts=["tone"])
    warnings = put(api, "prompts/tone", body=body).get("warnings", [])
    assert [each.split("'")[3] for each in warnings] == ([named] if named else [])


def test_a_toolset_and_an_assistant_warn_too(site, admin):
    api = site.api("admin")
    put(api, "prompts/tone", body="Call check_pin.")
    put(api, "toolsets/inner", tools=["check_pin"])
    put(api, "toolsets/outer", include=["inner"])
    assert "warnings" not in put(api, "assistants/desk", toolset="outer", prompts=["tone"])
    warning = "The prompt 'tone' names the tool 'check_pin', which the assistant 'desk' lacks."
    assert put(api, "toolsets/inner", tools=["find"])["warnings"] == [warning]
    submit(admin, "/assistants/desk", toolset="")
    assert warning in text_of(admin.get("/assistants/desk"))


def test_an_import_warns_and_its_export_changes_nothing(site, tmp_path):
    def run(*words):
        return site.app.test_cli_runner().invoke(args=["envoy", *words, "--owner", "north"]).output

    file = tmp_path / "envoy.toml"
    file.write_text(
        '[prompts.tone]\nbody = "Call cancel_order."\n'
        '[cases.a]\nassistant = "desk"\nmessages = ["Hi"]\nexpect = { never = ["refnd"] }\n'
        f'results = [{{ tool = "find", result = {LONG} }}]\n'
    )
    for said in (run("import", str(file), "--check"), run("import", str(file))):
        assert "'cancel_order', which no plugin offers" in said
        assert "Did you mean 'refund'?" in said
    file.write_text(run("export"))
    assert LONG in file.read_text()
    assert "0 changes made" in run("import", str(file))
