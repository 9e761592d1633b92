from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_flask.catalog.diffs import diff_lines
from tests.support.catalog import EditorForm, put, submit, text_of


def test_only_a_changed_body_adds_a_version(admin):
    assert put(admin, "prompts/tone", body="A\nB", description="Ours") == {
        "name": "tone",
        "version": 1,
    }
    assert put(admin, "prompts/tone", body="A\r\nB")["version"] == 1
    assert put(admin, "prompts/tone", body="C")["version"] == 2
    assert admin.get("/api/prompts/tone").json["description"] == "Ours"
    assert put(admin, "prompts/tone", body="C", description="New")["version"] == 2


def test_simultaneous_saves_each_get_a_version(site):
    api = site.api("admin")
    with ThreadPoolExecutor(6) as pool:
        saved = pool.map(lambda n: put(api, "prompts/tone", body=f"Text {n}"), range(6))
    assert sorted(each["version"] for each in saved) == [1, 2, 3, 4, 5, 6]


def test_chat_keeps_its_version_and_adds_its_instructions_after_it(site, admin, provider):
    agent = site.api()
    put(admin, "prompts/tone", body="Be brief.")
    old = agent.new_chat(prompt="tone", instructions="Speak French.")
    put(admin, "prompts/tone", body="Be thorough.")
    agent.send(old)
    agent.wait(old)
    agent.ask(prompt="tone")
    assert provider.requests[0].system.endswith("Be brief.\n\nSpeak French.")
    assert provider.requests[1].system.endswith("Be thorough.")


def test_any_two_versions_are_compared_and_restoring_adds_one(admin):
    for body in ("Keep\nOld <b>", "Keep\nMiddle", "Keep\nNew"):
        put(admin, "prompts/tone", body=body)
    page = admin.get("/prompts/tone?against=1&version=3").text
    assert "− Old &lt;b&gt;</del>" in page
    assert "+ New</ins>" in page
    assert "Middle" not in page
    admin.post("/prompts/tone/versions/1/restore")
    restored = admin.get("/api/prompts/tone").json
    assert (restored["version"], restored["body"]) == (4, "Keep\nOld <b>")


def test_version_that_does_not_exist_is_not_found(admin):
    put(admin, "prompts/tone", body="A")
    for number in (0, 2, -1, 10**30):
        assert admin.get(f"/prompts/tone?version={number}").status_code == 404


def test_archived_prompt_cannot_be_picked_but_assistants_keep_it(site, admin, provider):
    agent = site.api()
    put(admin, "prompts/tone", body="Be brief.")
    put(admin, "assistants/desk", prompts=["tone"])
    admin.post("/prompts/tone/archive")
    assert "/prompts/tone" not in admin.get("/prompts").text
    assert "/prompts/tone" in admin.get("/prompts?archived=1").text
    assert agent.post("/api/chats", json={"prompt": "tone"}).status_code == 422
    agent.ask(toolset=None, assistant="desk")
    assert "Be brief." in provider.requests[0].system
    admin.post("/prompts/tone/unarchive")
    assert agent.post("/api/chats", json={"prompt": "tone"}).status_code == 201


@pytest.mark.parametrize(
    ("name", "body", "marked"),
    [("tone", "Mine", "key"), ("a/b", "Mine", "key"), ("..", "Mine", "key"), ("new", " ", "body")],
)
def test_form_with_a_mistake_comes_back_filled_in(admin, name, body, marked):
    put(admin, "prompts/tone", body="Theirs")
    response = submit(admin, "/prompts/_new", key=name, description="Kept", body=body)
    form = EditorForm(response)
    assert (response.status_code, form.invalid) == (422, {marked})
    assert [form.fields[field] for field in ("key", "description", "body")] == [name, "Kept", body]
    assert [each["body"] for each in admin.get("/api/prompts").json["prompts"]] == ["Theirs"]


def test_name_may_hold_any_script_and_punctuation(site, admin):
    saved = submit(admin, "/prompts/_new", key="返金 50% #1?", body="\nText")
    assert "返金 50% #1?" in admin.flask.get(saved.location).text
    assert admin.get("/api/prompts").json["prompts"][0]["body"] == "\nText"


def test_second_admin_is_told_and_loses_nothing(admin, second_admin):
    put(admin, "prompts/tone", body="First")
    opened = EditorForm(second_admin.get("/prompts/tone/edit"))
    submit(admin, "/prompts/tone/edit", body="Theirs", description="Their words")

    refused = second_admin.post("/prompts/tone/edit", data=opened.filled(body="Mine"))
    assert refused.status_code == 409
    assert "Theirs: Theirs" in refused.text
    assert admin.get("/api/prompts/tone").json["body"] == "Theirs"

    second_admin.post("/prompts/tone/edit", data=EditorForm(refused).fields)
    saved = admin.get("/api/prompts/tone").json
    assert (saved["version"], saved["body"], saved["description"]) == (3, "Mine", "Their words")


def test_renamed_prompt_keeps_its_versions_and_its_assistants(admin):
    for name, body in [("tone", "A"), ("tone", "B"), ("other", "C")]:
        put(admin, f"prompts/{name}", body=body)
    put(admin, "assistants/desk", prompts=["tone", "other"])
    taken = admin.post("/prompts/tone/rename", data={"key": "other"})
    assert (taken.status_code, "already" in taken.text) == (422, True)
    admin.post("/prompts/tone/rename", data={"key": "voice"})
    assert admin.get("/api/prompts/voice").json["version"] == 2
    assert admin.get("/api/assistants/desk").json["prompts"] == ["voice", "other"]
    assert "renamed the prompt" in text_of(admin.get("/changes"))


texts = st.lists(st.sampled_from(["a", "b", "c", "d"]), max_size=40).map("\n".join)


@settings(derandomize=True, database=None, deadline=None)
@given(texts, texts)
def test_diff_leads_from_the_old_text_to_the_new(old, new):
    remaining, rebuilt = old.splitlines(), []
    for line in diff_lines(old, new):
        if line.kind == "gap":
            rebuilt += [remaining.pop(0) for _ in range(int(line.text.split()[0]))]
        if line.kind in ("same", "removed"):
            assert remaining.pop(0) == line.text
        if line.kind in ("same", "added"):
            rebuilt.append(line.text)
    assert "\n".join(rebuilt + remaining) == new
