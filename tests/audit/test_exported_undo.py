import csv

from envoy_flask import tool
from tests.support.shop import at_rest, outcome


@tool(undo=lambda ctx, args, result: ("reopen", args))
def cancel(order: int) -> str:
    """Cancel."""
    return "Cancelled."


@tool
def reopen(order: int) -> str:
    """Reopen."""
    return "Open."


def test_exports_link_an_undo_to_its_call_even_after_a_note(make_site):
    site = make_site(cancel, reopen)
    first = outcome(api := site.api(), ("cancel", {"order": 7}))
    made = at_rest(api, api.post(f"/api/calls/{first['id']}/undo").json)
    admin = site.signed_in("admin")
    site.api("admin").post(f"/api/ledger/calls/{made['id']}/notes", json={"note": "A mistake"})
    for path in ("/ledger.csv", "/ledger/calls.csv"):
        rows = list(csv.DictReader(admin.get(path).text.splitlines()))
        assert "A mistake" in str(rows)
        links = {(row["call"], row["undoes"]) for row in rows}
        assert links == {(first["id"], ""), (made["id"], first["id"])}
    link = f"/approvals/{made['id']}/undone"
    assert first["id"] in admin.get(link).location
    assert site.signed_in("outsider").get(link).status_code == 404
