import pytest
from sqlalchemy import update

from envoy_flask.db.tables.toolset import ToolRule
from envoy_flask.operations.checks import check_rules
from tests.support.catalog import EditorForm, put, submit, text_of

LARGE = {"tools": ["refund"], "when": [{"field": "args.amount", "op": ">", "value": 200}]}


def test_saving_an_untouched_form_changes_nothing(admin):
    when = [
        {"field": "args.amount", "op": ">", "value": 1.5},
        {"field": "state.tier", "op": "in", "value": [7, "7", True]},
        {"field": "state.note", "op": "=", "value": ""},
        {"count": True, "per": "state.customer", "period": "week", "op": ">", "value": "3"},
    ]
    saved = put(admin, "rules/refund", when=when, approver=["b", "a"])
    assert submit(admin, "/rules/refund").status_code == 302
    assert admin.get("/api/rules/refund").json == saved


@pytest.mark.parametrize(
    ("entered", "problem"),
    [
        ({"when.0.value": "$200"}, "Leave out the $ sign."),
        ({"when.0.value": ""}, "Enter what to compare it with."),
        ({"tools": []}, "Choose at least one tool."),
        ({"tools": ["refund", "note"]}, "The tool note has no field args.amount."),
        ({"effect": "ask"}, "Choose who is asked"),
    ],
)
@pytest.mark.parametrize("button", [{}, {"try": ""}])
def test_mistake_is_named_and_nothing_is_saved(admin, entered, problem, button):
    saved = put(admin, "rules/large", deny=True, **LARGE)
    refused = submit(admin, "/rules/large", entered | button)
    assert (refused.status_code, problem in text_of(refused)) == (422, True)
    assert admin.get("/api/rules/large").json == saved


def test_clash_over_conditions_and_history_are_told_in_words(admin, second_admin):
    put(admin, "rules/large", deny=True, **LARGE)
    form = EditorForm(second_admin.get("/rules/large"))
    submit(admin, "/rules/large", {"when.0.value": "300"})
    refused = second_admin.post("/rules/large", data=form.filled({"when.0.value": "400"}))
    assert "Theirs: the given “amount” is over 300" in text_of(refused)
    history = text_of(admin.get("/changes?kind=rule"))
    assert "+ When the given “amount” is over 300, a call of refund is denied." in history


def test_tools_view_shows_its_code_rules_and_limit_and_a_rule_can_be_deleted(admin):
    seen = put(admin, "rules/large", deny=True, **LARGE)["revision"]
    admin.post("/budgets/tools", data={"tool": "refund", "calls_per_hour": 3, "opened": "{}"})
    page = text_of(admin.get("/rules/_tools/refund"))
    for words in ("Only the support team.", 'data-rule="large"', "3 calls an hour"):
        assert words in page
    admin.post("/rules/large/delete", data={"seen": seen})
    assert "No rule binds it." in admin.get("/rules/_tools/refund").text


def test_rule_that_an_upgrade_broke_is_named(site, admin):
    put(admin, "rules/large", deny=True, **LARGE)
    assert not list(check_rules(site.rt))
    with site.rt.store.write() as session:
        # As if the tool had once had such an argument.
        session.execute(update(ToolRule).values(when=[LARGE["when"][0] | {"field": "args.sum"}]))
    for path in ("/rules", "/rules/large"):
        assert "The tool refund has no field args.sum." in text_of(admin.get(path))
    (finding,) = check_rules(site.rt)
    assert "The rule large of north is broken" in str(finding)
