"""A trial says what a rule would have done to the calls in the ledger."""


import pytest
from flask import render_template

from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.trial import LINKED, try_rule
from tests.support.retail import Retail, cancel, over, statuses


@pytest.fixture
def retail():
    return Retail()


@pytest.fixture
def site(make_site, retail):
    return make_site(*retail.tools())


def test_the_page_links_a_bounded_number_of_calls(site):
    statuses(site.api(), *map(cancel, range(10, 12 + LINKED)))
    rule = RuleDefinition(tools=["cancel"], when=over(10), approver="lead")
    with site.app.test_request_context():
        trial = try_rule(site.rt.catalog, site.rt.host.load("admin").owner, "draft", rule, 30)
        page = render_template("envoy/rules/trial.html", trial=trial)
    assert f"In the last 30 days this would have asked {LINKED + 1} more times and denied 0" in page
    assert page.count("<a ") == LINKED
    assert trial.groups[0].latest[0].id in page
