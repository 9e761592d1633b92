"""The role `auditor`, on every route."""

import html
import re

import pytest

from envoy_flask import tool
from tests.blueprints.test_tenants import (
    CASES,
    PRIVATE,
    endpoints,
    north,
    routes,
    rows_of_north,
    site,
)
from tests.support.host import PREFIX, User
from tests.support.waiting import until

__all__ = ["north", "site"]

READS = endpoints("""
    ledger.index ledger.entries ledger.call ledger.csv ledger.jsonl ledger.calls_csv
    ledger.calls_jsonl api_ledger.entries api_ledger.calls rules.index rules.tool
    api_catalog.list_rules api_catalog.get_rule changes.index
""")


@pytest.fixture
def auditor(site):
    site.users["auditor"] = User("auditor", "north", {"auditor"})
    return site.signed_in("auditor")


def paths(site, north):
    for endpoint in READS:
        ((rule, method),) = routes(site, endpoint)
        assert method == "GET"
        yield north.request(rule, method)[0].replace("_tools/north-name", "_tools/refund")


def test_auditor_reads_the_ledger_rules_and_history_of_their_owner_alone(site, north, auditor):
    site.api("admin").delete("/api/pause")  # Its reason would show on every page.
    site.users["stranger"] = User("stranger", "south", {"auditor"})
    stranger, colleague = site.signed_in("stranger"), site.signed_in("colleague")
    for path in paths(site, north):
        answer = auditor.get(path)
        assert (answer.status_code, PRIVATE in answer.text) == (200, True), path
        assert PRIVATE not in stranger.get(path).text, path
        assert colleague.get(path).status_code == 403, path


def test_on_every_other_route_the_role_gives_nothing(site, north, auditor):
    def statuses():
        found = {}
        for endpoint in (each for each, allowed in CASES if allowed and each not in READS):
            for rule, method in routes(site, endpoint):
                path, options = north.request(rule, method)
                found[method, path] = auditor.open(method, path, **options).status_code
        return found

    before, as_auditor = rows_of_north(site), statuses()
    after = rows_of_north(site)
    assert set(before) <= set(after)
    # Like anybody, they can add things of their own, such as a token or a call.
    for row in set(after) - set(before):
        assert north.names["call_id"] not in row
        assert north.names["chat_id"] not in row
    site.users["auditor"].roles = set()
    assert as_auditor == statuses()


@pytest.mark.parametrize("is_settled", [False, True])
def test_pages_offer_an_auditor_nothing_that_they_cannot_do(site, north, auditor, is_settled):
    if is_settled:
        assert site.api("admin").decide(north.names["call_id"], "decline").status_code == 200
    links = set()
    for path in paths(site, north):
        page = auditor.get(path).text
        assert 'method="post"' not in page.partition("<main")[2], path
        links |= set(re.findall(f'<a [^>]*href="{PREFIX}(/[^"]*)"', page))
    assert {"/ledger", "/rules", "/changes"} <= links
    for link in links:
        assert auditor.get(html.unescape(link)).status_code < 400, link


@pytest.mark.parametrize(("outcome", "action"), [("ok", "undo"), ("unknown", "resolution")])
def test_auditor_is_not_offered_undo_or_a_resolution(make_site, outcome, action):
    @tool(undo=lambda ctx, args, result: ("cancel", args))
    def cancel(order: int) -> str:
        """Cancel."""
        if outcome == "unknown":
            raise TimeoutError
        return "Cancelled."

    desk = make_site(cancel)
    desk.users["auditor"] = User("auditor", "north", {"auditor"})
    api, asked = desk.api(), {"toolset": "test", "tool": "cancel", "arguments": {"order": 7}}
    call_id = api.post("/api/calls", json=asked).json["id"]
    desk.rt.start()
    api.decide(call_id)
    until(lambda: api.get(f"/api/calls/{call_id}").json["status"] == outcome)

    path = f"/ledger/calls/{call_id}"
    assert f"{call_id}/{action}" in desk.signed_in("admin").get(path).text
    page = desk.signed_in("auditor").get(path)
    assert page.status_code == 200
    assert 'method="post"' not in page.text.partition("<main")[2]
