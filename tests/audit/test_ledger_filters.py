"""The filters that the ledger's two tabs and their exports share."""

import re
from html import unescape

import pytest

from tests.support.catalog import put, refund, text_of


@pytest.mark.parametrize("path", [".csv", ".jsonl", "/calls.csv", "/calls.jsonl"])
def test_export_with_reversed_dates_gives_the_form_back(site, path):
    refused = site.signed_in("admin").get(f"/ledger{path}?since=2026-02-01&until=2026-01-01")
    assert refused.status_code == 422
    assert "The last day must not be before the first" in text_of(refused)
    assert 'value="2026-02-01"' in refused.text
    tab = "/ledger" if "calls" in path else "/ledger/entries"
    assert re.search(rf'method="get" action="[^"]*{tab}"', refused.text)


def test_every_entry_finds_the_outcome_of_what_a_person_decided(make_site, waiting):
    site = make_site(refund)
    admin = site.signed_in("admin")
    put(admin, "rules/all", tools=["refund"], consent="always")
    chat_id, call = waiting(site, ("refund", {"amount": 5}))
    site.api().decide(call["id"])
    site.api().wait(chat_id, "idle")

    def found(query):
        return admin.get(f"/ledger/entries?{query}").text.count(f"/ledger/calls/{call['id']}")

    assert found("actor=agent&status=ok") == found("rule=all&status=ok") == 1
    assert found("actor=admin&status=ok") == found("rule=other") == 0


@pytest.mark.parametrize(("status", "kept"), [("ok", "ok"), ("unresolved", "unknown")])
def test_tabs_keep_the_filters(site, status, kept):
    admin = site.signed_in("admin")

    def query_of(label, path):
        return unescape(
            re.search(rf'href="[^"?]*\?([^"]*)"[^>]*>{label}<', admin.get(path).text)[1]
        )

    filters = "actor=agent&rule=all&status={}&since=2026-01-01"
    there = query_of("Every entry", f"/ledger?{filters.format(status)}")
    assert there == query_of("Calls", f"/ledger/entries?{there}") == filters.format(kept)
