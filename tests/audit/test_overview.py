import pytest

from envoy_flask.audit.overview import Spend
from envoy_flask.blueprints.admin.chart import chart
from tests.support.accounting import PRICED, UNPRICED, add, entry, spend


def test_overview_sums_one_owners_period(site):
    store = site.rt.store
    spend(store, 100_000, 0)
    spend(store, 100_000, 20_000, user="colleague")
    spend(store, 70, 7, model=UNPRICED)
    spend(store, 999, 9, user="outsider", owner="south")
    waited = {"tool": "pay_back", "status": "queued", "final": False}
    add(
        store,
        entry(),
        entry(status="denied"),
        entry(event="late_result", final=False),
        entry(days_ago=8),
        entry(owner="south"),
        entry(waited_seconds=30, **waited),
        entry(waited_seconds=90, **waited),
    )
    figures = site.api("admin").get("/api/overview?days=7").json
    assert [day["cost"] for day in figures["by_day"]] == pytest.approx([0] * 6 + [0.9])
    assert [(m["name"], m["unpriced_tokens"]) for m in figures["by_model"]] == [
        (PRICED, 0),
        (UNPRICED, 77),
    ]
    assert [user["name"] for user in figures["by_user"]] == ["colleague", "agent"]
    [calls] = figures["calls"]
    assert (calls["total"], calls["outcomes"]["ok"], calls["outcomes"]["denied"]) == (2, 1, 1)
    assert figures["waits"] == [
        {"tool": "pay_back", "count": 2, "mean_seconds": 60, "longest_seconds": 90}
    ]


def test_unknown_price_is_never_shown_as_zero(site):
    spend(site.rt.store, 70, 7, model=UNPRICED)
    page = site.api("admin").get("/overview").text
    assert '<dd class="stat">unknown</dd>' in page
    assert "Tokens by day" in page


@pytest.mark.parametrize("most", [0.00001, 0.0007, 0.03, 1, 4, 37.5, 12_345, 3e6])
def test_bars_fit_under_distinct_levels_at_any_scale(most):
    days = [Spend("2031-01-01", cost=most), Spend("2031-01-02"), Spend("2031-01-03", cost=most / 2)]
    drawn = chart(days, in_dollars=True)
    tall, short = drawn.bars
    assert tall.height == pytest.approx(2 * short.height)
    assert tall.height <= 100
    assert len({label for _, label in drawn.levels}) == len(drawn.levels) <= 6
