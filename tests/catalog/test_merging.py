"""Two admins lose nothing, and likely mistakes are named."""

import json
import re
from html import unescape

import pytest

from envoy_flask.catalog.merging import _merge, _merge_lines, _merge_roles
from tests.support.catalog import EditorForm, put, submit, text_of
from tests.support.host import MODEL


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        ("A b c", "a b c d", "A b c d"),
        ("A b c", "a B c", "A B c"),
        ("a b C", "a b c d", "a b C d"),
        ("a c", "a c", "a c"),
        ("a X c", "a Y c", "a <<<<<<< yours X ======= Y >>>>>>> theirs c"),
        ("a b c x", "a b c y", "a b c <<<<<<< yours x ======= y >>>>>>> theirs"),
    ],
)
def test_lines_merge_and_clashes_are_marked(mine, theirs, merged):
    texts = (each.replace(" ", "\n") for each in ("a b c", mine, theirs))
    assert _merge_lines(*texts).replace("\n", " ") == merged


def test_merge_never_widens_access_and_keeps_a_reordering():
    assert _merge_roles(["a", "b"], ["a"], ["b"]) == ["b"]
    assert _merge_roles([], ["a"], ["b"]) == ["b"]
    assert _merge_roles(["a", "b"], [], ["a"]) == ["a"]
    assert _merge(["a", "b"], ["a", "b", "c"], ["b", "a"]) == ["b", "a", "c"]


def test_edit_follows_a_rename_and_survives_a_deletion(site):
    admin = site.signed_in("admin")
    put(admin, "prompts/old", body="a\nb")
    put(admin, "assistants/helper", name="Helper")
    prompt, assistant = (
        EditorForm(admin.get(path)) for path in ("/prompts/old/edit", "/assistants/helper")
    )
    admin.post("/prompts/old/rename", data={"key": "new"})
    admin.delete("/api/assistants/helper")

    back = admin.post("/prompts/old/edit", data=prompt.filled(body="a\nB"))
    assert (back.status_code, 'action="/assistant/prompts/new/edit"' in back.text) == (409, True)
    admin.post("/prompts/new/edit", data=EditorForm(back).filled())
    assert [each["name"] for each in admin.get("/api/prompts").json["prompts"]] == ["new"]
    back = admin.post("/assistants/helper", data=assistant.filled(description="Mine"))
    assert ("Someone deleted this" in back.text, EditorForm(back).fields["description"]) == (
        True,
        "Mine",
    )


def opened(response):
    return {"opened": unescape(re.search(r'name="opened" value="([^"]*)"', response.text)[1])}


def test_operators_keep_each_others_fields_and_have_a_history(site):
    operator, price = site.signed_in("operator"), {"model": MODEL, "input": 1, "output": 2}
    operator.post("/prices/edit", data=price)
    form = price | opened(operator.get(f"/prices/edit?model={MODEL}"))
    assert [
        operator.post("/prices/edit", data=form | change).status_code
        for change in ({"input": 5}, {"output": 7})
    ] == [303, 303]
    clash = operator.post("/prices/edit", data=form | {"input": 6})
    assert (clash.status_code, "changed input to 5.0" in clash.text) == (409, True)
    assert json.loads(opened(clash)["opened"])["output"] == 7

    path = "/providers/anthropic/model?name=claude-sonnet-5-6"
    form = opened(operator.get(path)) | {"tools": "on"}
    for change in ({"label": "Big"}, {"max_output": "999"}):
        assert operator.post(path, data=form | change).status_code == 303
    assert (
        json.loads(opened(operator.get(path))["opened"]).items()
        >= {"label": "Big", "max_output": 999}.items()
    )
    history = text_of(operator.get("/installation/changes"))
    assert all(words in history for words in ("changed the price", "changed the model"))


def test_stale_limit_does_not_undo_anothers(make_site, desk):
    admin = make_site(desk.lookup()).signed_in("admin")
    form = opened(admin.get("/budgets/tools")) | {"tool": "lookup"}
    answers = [admin.post("/budgets/tools", data=form | {"calls_per_hour": n}) for n in (5, 9)]
    assert [each.status_code for each in answers] == [303, 409]


def test_likely_mistakes_are_named(site):
    admin, operator = site.signed_in("admin"), site.signed_in("operator")
    site.signed_in("treasurer").get("/")
    submit(admin, "/assistants/_new", name="Helper", roles="Finance", model=MODEL)
    assert "hold the role 'Finance'. Did you mean 'finance'?" in text_of(admin.get("/assistants"))
    price = {"model": MODEL + "x", "input": 1, "output": 1}
    assert f"Did you mean '{MODEL}'" in text_of(
        operator.post("/prices/edit", data=price, follow_redirects=True)
    )


def test_enabling_a_model_leaves_the_default_and_removal_names_assistants(make_site, provider):
    site = make_site(config={"ENVOY_MODELS": "", "ANTHROPIC_API_KEY": ""})
    operator = site.signed_in("operator")
    operator.post("/providers/new", data={"key": "local", "base_url": provider.url})
    for name in ("model-small", "model-large"):
        operator.post("/providers/local/models", data={"name": name})
    assert site.rt.models.default("north").id == "local:model-small"
    put(site.api("admin"), "assistants/helper", name="Helper", model="local:model-large")
    assert "These assistants need it: Helper." in operator.get("/providers/local").text
