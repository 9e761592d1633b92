"""An owner's days begin by their time zone."""

from datetime import UTC, datetime

from sqlalchemy import update

from envoy_flask.db.tables.ledger import LedgerEntry
from tests.support.retail import DAILY, Retail, cancel, save_rule, statuses


def test_totals_and_day_filters_follow_a_new_zone(make_site):
    site = make_site(*Retail().tools())
    admin = site.api("admin")
    save_rule(site, "daily", when=[DAILY | {"value": 100}], deny=True)
    assert statuses(site.api(), cancel(60)) == ["ok"]
    assert admin.put("/api/settings", json={"timezone": "Mars/Base"}).status_code == 422
    assert admin.put("/api/settings", json={"timezone": "Asia/Tokyo"}).status_code == 200
    assert statuses(site.api(), cancel(60)) == ["denied"]
    assert 'value="Asia/Tokyo" ' in site.signed_in("admin").get("/settings").text
    assert "From (Asia/Tokyo)" in site.signed_in("admin").get("/ledger").text

    with site.rt.store.write() as session:
        session.execute(update(LedgerEntry).values(at=datetime(2025, 3, 1, 20, tzinfo=UTC)))
    assert admin.get("/api/ledger?until=2025-03-01").json["entries"] == []
    assert len(admin.get("/api/ledger/calls?since=2025-03-02").json["calls"]) == 2
