import re

import pytest
from flask import has_request_context

from envoy_flask import tool
from envoy_flask.blueprints.admin import changes
from tests.support.catalog import TOOLS, EditorForm, put, submit, text_of


def rules_of(admin):
    rules = admin.get("/api/rules").json["rules"]
    return {rule["tool"]: (rule["consent"], rule["roles"], rule["approver"]) for rule in rules}


def test_editor_shows_what_each_tool_declares(admin):
    page = text_of(admin.get("/toolsets/_new"))
    row = re.search(r'data-name="refund".*?</li>', page)[0]
    for words in ("Pay money back.", "amount", "integer", "write", "Only the support team."):
        assert words in row
    assert "It always asks." in row
    assert "/rules/_tools/refund" in row


def test_toolset_is_saved_with_its_roles(admin):
    submit(admin, "/toolsets/_new", key="desk", tools=["find"], roles=["support", "x, y"])
    saved = admin.get("/api/toolsets/desk").json
    assert (saved["tools"], saved["roles"]) == (["find"], ["support", "x", "y"])


def test_saving_an_untouched_form_changes_nothing(admin):
    put(admin, "toolsets/desk", description="\nTwo\nlines ", tools=["note", "calculate", "find"])
    put(admin, "rules/find", roles=["a", "b"], approver="c")
    for key in ("desk", "basics"):
        assert submit(admin, f"/toolsets/{key}").status_code == 302
    assert admin.get("/api/toolsets/basics").json["revision"] == 2


@pytest.mark.parametrize("more", [{}, {"watch": True}, {"tools": ["note"]}])
def test_marking_a_tool_changes_nothing_else(admin, more):
    before = put(admin, "rules/find", approver=["a", "b"], message="Why", **more)
    assert submit(admin, "/toolsets/basics", add="untrusted.find").status_code == 302
    assert not admin.get("/api/toolsets/basics").json["overridden"]
    rules = {rule["key"]: rule for rule in admin.get("/api/rules").json["rules"]}
    assert rules["find"] == before | {"untrusted": not more, "revision": 2}
    assert [rule["tools"] for rule in rules.values() if rule["untrusted"]] == [["find"]]


def test_mistake_comes_back_marked_with_everything_else_kept(admin):
    typed = {"key": "a/b", "tools": ["find"], "description": "Words"}
    response = submit(admin, "/toolsets/_new", typed)
    form = EditorForm(response)
    assert (response.status_code, form.invalid) == (422, {"key"})
    assert form.filled(typed) == form.fields


def test_cycle_is_refused_with_its_path(admin):
    put(admin, "toolsets/outer", include=["basics"])
    response = submit(admin, "/toolsets/basics", include=["outer"])
    assert (response.status_code, "basics → outer → basics" in response.text) == (422, True)
    assert EditorForm(response).fields.getlist("include") == ["outer"]


def test_old_form_does_not_undo_a_rule_that_was_set_since(admin, second_admin):
    put(admin, "toolsets/desk")
    opened = EditorForm(second_admin.get("/toolsets/desk"))
    put(admin, "rules/find", consent="always")
    assert (
        second_admin.post("/toolsets/desk", data=opened.filled(tools=["find"])).status_code == 302
    )
    assert rules_of(admin) == {"find": ("always", [], None)}


def test_toolset_deleted_meanwhile_can_be_saved_again(admin, second_admin):
    put(admin, "toolsets/desk")
    opened = EditorForm(second_admin.get("/toolsets/desk"))
    admin.delete("/api/toolsets/desk")
    refused = second_admin.post("/toolsets/desk", data=opened.filled(tools=["find"]))
    assert (refused.status_code, "Someone deleted this" in refused.text) == (409, True)
    second_admin.post("/toolsets/_new", data=EditorForm(refused).fields)
    assert admin.get("/api/toolsets/desk").json["tools"] == ["find"]


def test_two_new_toolsets_with_one_key_do_not_replace_each_other(admin, second_admin):
    opened = EditorForm(second_admin.get("/toolsets/_new"))
    put(admin, "toolsets/desk", tools=["find"])
    refused = second_admin.post("/toolsets/_new", data=opened.filled(key="desk"))
    assert (refused.status_code, EditorForm(refused).invalid) == (422, {"key"})


def test_preview_gives_the_reason_for_each_tool_withheld_and_saves_nothing(make_site):
    site = make_site(*TOOLS, authorize_tool=lambda tool, ctx: tool.name != "calculate")
    site.signed_in("colleague").get("/")
    admin = site.signed_in("admin")
    put(admin, "rules/note", roles=["finance"])
    draft = {"include": ["basics"], "viewer": "user:colleague"}
    page = text_of(submit(admin, "/toolsets/test", draft, preview=""))
    assert "colleague</bdi> gets 2 of 5 tools" in page
    for reason in ("not permitted", "limited the tool to the role finance", "does not allow"):
        assert reason in page
    assert admin.get("/api/toolsets/test").json["revision"] == 1


def test_preview_never_shows_someone_of_another_owner(site, admin):
    site.signed_in("outsider").get("/")
    assert not re.search(r"outsider\b", admin.get("/toolsets/test?viewer=user:outsider").text)


def test_permit_has_no_request_in_the_preview_as_in_a_chat(make_site):
    @tool(permit=lambda: not has_request_context())
    def careful() -> None:
        """Do nothing."""

    assert "gets 1 of 1 tool" in text_of(
        make_site(careful).signed_in("admin").get("/toolsets/test")
    )


def test_history_says_who_changed_what_a_page_at_a_time(site, admin, second_admin, monkeypatch):
    monkeypatch.setattr(changes, "PAGE_SIZE", 1)
    put(admin, "toolsets/desk", tools=["find"])
    put(second_admin, "toolsets/desk", tools=["note"])
    newest = text_of(admin.get("/changes?kind=toolset&name=desk"))
    assert "treasurer</bdi></strong> edited the toolset" in newest
    older = admin.flask.get(re.search(r'rel="next" href="([^"]+)"', newest)[1])
    assert "admin</bdi></strong> created the toolset" in text_of(older)
    assert "desk" not in site.signed_in("outsider").get("/changes").text
