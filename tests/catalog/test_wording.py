"""Rules and clashing edits are told in words that a person can read."""

import pytest

from envoy_flask.catalog.definitions import KINDS
from envoy_flask.catalog.preferences import OwnerSettings
from envoy_flask.catalog.providers.forms import ModelSettings
from envoy_flask.catalog.rule_words import clause, plain
from envoy_flask.saves import Overtaken
from envoy_flask.tools.rules import Condition
from tests.support.browser import PHONE, assert_accessible
from tests.support.catalog import EditorForm, put, submit


@pytest.mark.parametrize(
    ("subject", "words"),
    [
        ({"field": "facts.refunded_in_all"}, "“refunded in all”"),
        ({"field": "args.how_many"}, "the given “how many”"),
        (
            {"sum": "facts.paid_out", "per": "facts.sent_to", "period": "day"},
            "the total of “paid out” for each “sent to” today",
        ),
    ],
)
def test_rule_reads_well_whatever_its_field_is_called(subject, words):
    assert plain(clause(Condition(**subject, op=">", value=500))) == f"{words} is over 500"


def test_clash_names_the_field_as_its_form_does(admin, second_admin):
    form = EditorForm(second_admin.get("/budgets/users"))
    submit(admin, "/budgets/users", daily_usd="5")
    refused = second_admin.post("/budgets/users", data=form.filled(daily_usd="7"))
    assert "<bdi>US dollars a day</bdi>" in refused.text


def test_long_text_of_theirs_leaves_yours_in_sight(site, admin, visit):
    put(admin, "prompts/tone", body="First")
    page = visit(site, "/prompts/tone/edit", "admin", viewport=PHONE)
    put(admin, "prompts/tone", body="Their line\n" * 200)
    page.locator("[name=body]").fill("Mine")
    page.get_by_role("button", name="Save").click()
    assert page.get_by_text("Yours: Mine").bounding_box()["y"] < PHONE["height"] - 40
    assert_accessible(page)


@pytest.mark.parametrize("form", [*KINDS.values(), OwnerSettings, ModelSettings])
def test_every_field_has_a_label_for_a_clash(form):
    fields = form.model_fields.keys() - {"revision"}
    assert [name for name in fields if Overtaken.label_of(name) == name] == []
