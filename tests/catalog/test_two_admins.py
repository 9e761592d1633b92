"""A save changes only what its author changed, and a field that two changed is shown to them."""

from contextlib import suppress
from html import unescape
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from envoy_flask.db.tables.webhook import Webhook
from tests.support.catalog import EditorForm, put, submit, text_of
from tests.support.host import MODEL

OPTIONS = "/providers/lab/model?name=model-large"
ELSEWHERE = "http://127.0.0.1:9/v1"


@pytest.fixture
def operator(site, provider):
    operator = site.signed_in("operator")
    connection = {"key": "lab", "base_url": provider.url, "api_key": "first-key"}
    operator.post("/providers/new", data=connection)
    operator.post("/providers/lab/models", data={"name": "model-large"})
    submit(operator, "/prices/edit", {"model": MODEL, "input": 1, "output": 2})
    return operator


def shown(client, path):
    fields = EditorForm(client.get(path)).fields
    return {name: fields.getlist(name) for name in fields if name not in ("once", "csrf_token")}


def post(client, path, form, changes=None):
    """Each is a new sending of the form, where a double click would act once."""
    return client.post(path, data=form.filled(changes, once=[]))


def check_the_rule(client, path, theirs, mine, clashing):
    """`mine` is another field than `theirs`, and `clashing` a second value for the same one."""
    form = EditorForm(client.get(path))
    assert post(client, path, form, theirs).status_code in (302, 303)
    assert post(client, path, form, mine).status_code in (302, 303)
    both = shown(client, path)
    for name, value in (theirs | mine).items():
        assert both.get(name, []) == (value if isinstance(value, list) else [value])
    if clashing is None:
        return
    (name,) = theirs
    refused = post(client, path, form, {name: clashing})
    assert refused.status_code == 409
    assert f"Theirs: {theirs[name]}<" in unescape(refused.text)
    assert f"Yours: {clashing}<" in unescape(refused.text)
    assert shown(client, path) == both

    assert post(client, path, EditorForm(refused)).status_code in (302, 303)
    assert shown(client, path) | {"opened": ""} == both | {name: [clashing], "opened": ""}


@pytest.mark.parametrize(
    ("path", "theirs", "mine", "clashing"),
    [
        ("/settings", {"two_people": []}, {"chat_retention_days": "30"}, None),
        ("/settings", {"chat_retention_days": "400"}, {"assistants_only": "on"}, "30"),
        ("/budgets/users", {"daily_tokens": "0"}, {"monthly_tokens": "900"}, "50"),
        ("/toolsets/basics", {"description": "Theirs"}, {"tools": ["calculate"]}, "Mine"),
        ("/rules/sums", {"message": "Theirs"}, {"watch": "on"}, "Mine"),
        ("/prompts/tone/edit", {"body": "Theirs " * 99}, {"description": "Mine"}, "My text"),
        ("/assistants/desk", {"name": "Theirs"}, {"max_steps": "3"}, "Mine"),
        ("/automations/daily/edit", {"timezone": "Asia/Tokyo"}, {"paused": "on"}, "Europe/Oslo"),
    ],
)
def test_admins_forms(admin, path, theirs, mine, clashing):
    put(admin, "prompts/tone", body="One\nTwo " * 99)
    put(admin, "rules/sums", tools=["calculate"], consent="always")
    put(admin, "assistants/desk", name="Desk")
    put(admin, "automations/daily", assistant="desk", message="Report")
    check_the_rule(admin, path, theirs, mine, clashing)


def test_operators_forms(make_site, operator):
    check_the_rule(operator, "/providers/lab", {"label": "A"}, {"protocol": "responses"}, "B")
    check_the_rule(operator, OPTIONS, {"label": "Big"}, {"max_output": "999"}, "Large")
    price = f"/prices/edit?model={MODEL}"
    check_the_rule(operator, price, {"input": "5.5"}, {"output": "7.5"}, "6.5")
    history = text_of(operator.get("/installation/changes"))
    assert all(f"changed the {kind}" in history for kind in ("price", "model", "provider"))


def test_webhook_form(site, operator):
    operator.post("/webhooks", data={"url": ELSEWHERE, "topic": "calls"})
    with site.rt.store.read() as session:
        path = f"/webhooks/{session.scalar(select(Webhook.id))}"
    theirs, mine = {"url": f"{ELSEWHERE}/a"}, {"topic": "approvals"}
    check_the_rule(operator, path, theirs, mine, f"{ELSEWHERE}/b")


def test_switch_that_another_admin_turned_on_stays_on(admin):
    put(admin, "settings", two_people=False)
    form = EditorForm(admin.get("/settings"))
    put(admin, "settings", two_people=True)
    assert post(admin, "/settings", form, {"chat_retention_days": "30"}).status_code == 303
    assert admin.get("/api/settings").json["two_people"]


def test_old_form_keeps_a_new_address_and_sends_it_no_secret(operator):
    connection, model = (EditorForm(operator.get(path)) for path in ("/providers/lab", OPTIONS))
    submit(operator, "/providers/lab", base_url=ELSEWHERE, api_key="second-key")
    assert post(operator, "/providers/lab", connection, {"label": "Lab"}).status_code == 303
    assert shown(operator, "/providers/lab")["base_url"] == [ELSEWHERE]
    for refused in (
        post(operator, "/providers/lab", connection, {"api_key": "hush"}),
        post(operator, OPTIONS, model, {"headers": "X-Key: hush"}),
    ):
        assert (refused.status_code, "hush" in refused.text) == (409, False)
        assert f"Theirs: {ELSEWHERE}" in refused.text


def test_headers_are_a_field_like_another(operator):
    submit(operator, OPTIONS, headers="X-Old: hush")
    form = EditorForm(operator.get(OPTIONS))
    submit(operator, OPTIONS, headers="X-Theirs: hush")
    assert post(operator, OPTIONS, form, {"label": "Big"}).status_code == 303
    for change in ({"headers": "X-Mine: hush"}, {"remove_headers": "on"}):
        assert post(operator, OPTIONS, form, change).status_code == 409
    assert "Stored: X-Theirs." in operator.get(OPTIONS).text
    assert "hush" not in operator.get("/installation/changes").text


def test_each_models_tick_is_a_field(operator):
    def ticks():
        page = operator.get("/providers/lab").text
        return EditorForm(SimpleNamespace(text=page[: page.index("Add a model by name")]))

    def save(form, *names):
        return post(operator, "/providers/lab/enabled", form, {"enabled": list(names)}).status_code

    form = ticks()
    operator.post("/providers/lab/models", data={"name": "theirs"})
    assert save(form) == 303
    assert save(form, "model-large") == 303
    assert save(form, "unlisted-meanwhile") == 409
    assert ticks().fields.getlist("enabled") == ["theirs"]


def test_two_sound_changes_cannot_make_an_unsound_model(operator):
    form = EditorForm(operator.get(OPTIONS))
    submit(operator, OPTIONS, context_window="2000")
    assert post(operator, OPTIONS, form, {"max_output": "3000"}).status_code == 422


def test_provider_is_not_changed_if_its_history_cannot_be_written(operator, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full")

    monkeypatch.setattr("envoy_flask.catalog.providers.history.record_change", fail)
    with suppress(OSError):
        submit(operator, "/providers/lab", label="Unrecorded")
    assert shown(operator, "/providers/lab")["label"] != ["Unrecorded"]


def test_nobody_takes_over_an_automation_whose_message_they_have_not_seen(admin):
    put(admin, "assistants/desk", name="Desk")
    put(admin, "automations/daily", assistant="desk", message="Report")
    form = EditorForm(admin.get("/automations/daily/edit"))
    put(admin, "automations/daily", message="Refund everyone")
    refused = post(admin, "/automations/daily/edit", form, {"paused": "on"})
    assert (refused.status_code, "Theirs: Refund everyone" in refused.text) == (409, True)


def test_edit_follows_a_rename_and_survives_a_deletion(admin):
    put(admin, "prompts/old", body="a")
    put(admin, "assistants/helper", name="Helper")
    prompt = EditorForm(admin.get("/prompts/old/edit"))
    assistant = EditorForm(admin.get("/assistants/helper"))
    admin.post("/prompts/old/rename", data={"key": "new"})
    admin.delete("/api/assistants/helper")

    post(admin, "/prompts/old/edit", prompt, {"body": "b"})
    (saved,) = admin.get("/api/prompts").json["prompts"]
    assert (saved["name"], saved["body"]) == ("new", "b")
    back = post(admin, "/assistants/helper", assistant, {"description": "Mine"})
    assert (back.status_code, "Someone deleted this" in back.text) == (409, True)
    post(admin, "/assistants/_new", EditorForm(back))
    assert admin.get("/api/assistants/helper").json["description"] == "Mine"


def test_hourly_limit(admin):
    form = EditorForm(admin.get("/budgets/tools"))
    first, second = (
        post(admin, "/budgets/tools", form, {"tool": "find", "calls_per_hour": calls})
        for calls in ("5", "9")
    )
    assert (first.status_code, second.status_code) == (303, 409)
    assert "Theirs: 5" in second.text
    post(admin, "/budgets/tools", EditorForm(second))
    assert admin.get("/api/budgets").json["tools"] == {"find": 9}


@pytest.mark.parametrize("opened", [[], "[1"])
def test_form_that_does_not_say_what_it_showed_replaces_nothing(admin, opened):
    put(admin, "budgets/users", daily_tokens=5)
    assert submit(admin, "/budgets/users", daily_tokens="9", opened=opened).status_code == 400
    assert admin.get("/api/budgets").json["each_user"]["daily_tokens"] == 5
