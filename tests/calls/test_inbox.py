import re

import pytest

from tests.support.catalog import put
from tests.support.desk import ledger_of
from tests.support.host import User
from tests.support.shop import at_rest, make_call, refund


@pytest.fixture
def site(make_site, shop):
    return make_site(shop.refund())


def test_calls_of_several_chats_are_decided_together_or_not_at_all(site, shop, waiting):
    chats = [waiting(site, refund(600, order)) for order in range(3)]
    revisions, treasurer = {call["id"]: 1 for _, call in chats}, site.api("treasurer")
    stale = {"decision": "approve", "calls": revisions | {chats[2][1]["id"]: 7}}
    assert treasurer.post("/api/decisions", json=stale).status_code == 409
    assert len(treasurer.get("/api/approvals").json["calls"]) == 3
    assert treasurer.post("/api/decisions", json=stale | {"calls": revisions}).status_code == 200
    assert [len(site.api().wait(chat_id, "idle")["messages"]) for chat_id, _ in chats] == [3] * 3
    assert len(shop.paid) == 3


def test_inbox_filters_and_says_who_has_lost_access(site):
    for user in ("agent", "agent", "colleague"):
        make_call(site.api(user), refund(600))
    site.users["colleague"].is_active = False
    treasurer = site.signed_in("treasurer")
    assert treasurer.get("/approvals?user=agent").text.count("<article") == 2
    assert treasurer.get("/approvals?tool=other").text.count("<article") == 0
    assert treasurer.get("/approvals").text.count("no longer has access") == 1
    listed = site.api("treasurer").get("/api/approvals").json["calls"]
    assert [call["requester"]["has_access"] for call in listed] == [True, True, False]


def test_withdrawal_and_an_edit_that_goes_on_are_called_what_they_are(site, waiting):
    chat_id, call = waiting(site, refund(40))
    site.api().decide(call["id"], arguments=refund(600)[1], reason="Asked twice")
    page = site.signed_in().get(f"/chats/{chat_id}").text
    assert re.search(r"Edited\s+by", page)
    assert "Edited and approved" not in page
    assert [row["reason"] for row in ledger_of(site, chat_id) if row["event"] == "edited"] == [
        "Asked twice"
    ]
    form = {"decision": "decline", "revision": 2}
    url = f"/approvals/{call['id']}/decision?inbox=1"
    assert "You withdrew" in site.signed_in().post(url, data=form, follow_redirects=True).text


@pytest.mark.parametrize("second", ["treasurer", "counsel"])
def test_two_roles_need_two_people(site, second):
    site.users["both"] = User("both", "north", {"finance", "legal"})
    site.users["counsel"] = User("counsel", "north", {"legal"})
    put(site.api("admin"), "rules/refund", approver="legal")
    call = make_call(site.api(), refund(600))
    site.api("both").decide(call["id"])
    assert at_rest(site.api(), call)["status"] == "pending"
    assert site.api("both").decide(call["id"]).status_code == 409
    assert site.api("both").get("/api/approvals").json["calls"] == []
    site.api(second).decide(call["id"])
    assert at_rest(site.api(), call)["status"] == "ok"


def test_one_person_approves_for_two_roles_where_the_owner_says_so(site):
    site.users["both"] = User("both", "north", {"finance", "legal"})
    put(site.api("admin"), "rules/refund", approver="legal")
    put(site.api("admin"), "settings", two_people=False)
    call = make_call(site.api(), refund(600))
    site.api("both").decide(call["id"])
    assert at_rest(site.api(), call)["status"] == "ok"


def test_ledger_has_one_row_for_each_call(site):
    approved, declined, waits = (make_call(site.api(), refund(600, order)) for order in range(3))
    site.api("treasurer").decide(approved["id"], arguments=refund(700, 0)[1])
    site.api("treasurer").decide(declined["id"], "decline")
    at_rest(site.api(), approved)

    def found(query):
        return site.api("admin").get(f"/api/ledger/calls?{query}").json["calls"]

    (row,) = found("actor=treasurer&status=ok")
    assert (row["user"], row["approved_by"], row["arguments"]["amount"]) == (
        "agent",
        ["treasurer"],
        "700",
    )
    assert [row["call"] for row in found("status=pending")] == [waits["id"]]
    assert len(found("actor=treasurer")) == 2
    admin = site.signed_in("admin")
    assert (
        admin.get("/ledger?actor=treasurer&status=ok").text.count("/ledger/calls/" + approved["id"])
        == 1
    )
    assert len(admin.get("/ledger/calls.csv?user=&status=pending").text.splitlines()) == 2
    assert len(admin.get("/ledger/calls.jsonl").text.splitlines()) == 3
