"""The inbox, the page of one call, and the editor, without a browser."""

import pytest

from envoy_flask import Ask, tool
from tests.support.approvals import AWKWARD, controls, queries_for, transfer_tool, waiting
from tests.support.chat_page import wire
from tests.support.host import calls_of
from tests.support.provider_server import Reply

LARGE = ("pay", {"amount": 900})


@pytest.fixture
def runs():
    return []


@pytest.fixture
def site(make_site, runs):
    def ask(ctx, args):
        return args["amount"] <= 500 or Ask("Over $500", approver="finance")

    @tool(consent=ask)
    def pay(amount: int, note: str = "first note") -> str:
        """Pay."""
        runs.append((amount, note))
        return "private-receipt"

    return make_site(pay, wire, transfer_tool(runs))


def test_approver_sees_the_call_and_its_outcome_but_not_the_chat_or_result(site, provider, runs):
    chat_id, call = waiting(site, provider, LARGE, text="private-words")
    treasurer, page = site.signed_in("treasurer"), f"/approvals/{call['id']}"
    inbox = treasurer.get("/approvals").text
    assert all(text in inbox for text in ("900", "Over $500", "agent", "1 call waits"))
    admin = site.signed_in("admin")
    assert "Nothing to decide" in admin.get("/approvals").text
    overseen = admin.get(page).text
    assert ("Decline" in overseen, f"{page}/edit" in overseen) == (True, False)
    assert admin.get(f"{page}/edit").status_code == admin.post(f"{page}/edit").status_code == 404
    for other in map(site.signed_in, ("colleague", "outsider")):
        assert "Nothing to decide" in other.get("/approvals").text
        assert other.get(page).status_code == other.get(f"{page}/edit").status_code == 404
    assert treasurer.get(f"/chats/{chat_id}/calls/{call['id']}/edit").status_code == 404

    approval = {"decision": "approve", "revision": 1}
    own = site.signed_in().post(f"{page}/decision", data=approval)
    assert (own.status_code, "Withdraw" in own.text) == (403, True)
    assert treasurer.post(f"{page}/decision", data={"decision": "approve"}).status_code == 422
    assert treasurer.post(f"{page}/decision", data=approval).status_code == 303
    site.api().wait(chat_id, "idle")
    again = treasurer.post(f"{page}/decision", data=approval)
    assert (again.status_code, runs) == (409, [(900, "first note")])
    for text in (inbox, again.text, treasurer.get(f"{page}/edit").text):
        assert "private-" not in text
        assert chat_id not in text
    assert "It ran, with the arguments above." in treasurer.get(page).text


def test_step_is_declined_whole_with_a_reason_or_not_at_all(site, provider, runs):
    chat_id, *calls = waiting(site, provider, LARGE, LARGE)
    treasurer, ids = site.signed_in("treasurer"), [call["id"] for call in calls]
    assert "Approve selected" in treasurer.get("/approvals").text
    form = {"decision": "decline", "reason": "No receipt", "call": ids}
    form |= {f"revision-{call_id}": 1 for call_id in ids}

    stale = treasurer.post("/approvals/decisions", data=form | {f"revision-{ids[1]}": 7})
    assert stale.status_code == 409
    assert "No receipt" in stale.text
    assert "2 calls wait" in stale.text
    assert treasurer.post("/approvals/decisions", data=form).status_code == 303
    site.api().wait(chat_id, "idle")
    assert str(provider.requests[1].results).count("No receipt") == 2
    assert not runs


def test_mistake_comes_back_marked_and_no_secret_comes_with_it(site, provider, runs):
    chat_id, call = waiting(site, provider, ("transfer", AWKWARD))
    me, url = site.signed_in(), f"/chats/{chat_id}/calls/{call['id']}/edit"
    page = me.get(url).text
    assert AWKWARD["pin"] not in page
    typed = {"text/amount": "lots", "number/address/floor": "1.5", "text/memo": "kept"}
    refused = me.post(url, data=controls(page).sent | typed | {"secret/pin": "new-pin"})
    form = controls(refused.text)
    assert refused.status_code == 422
    assert form.invalid == {"text/amount", "number/address/floor", "secret/pin"}
    assert typed.items() <= form.sent.items()
    assert "new-pin" not in refused.text

    fixed = {"text/amount": "5.00", "number/address/floor": "2"}
    assert me.post(url, data=form.sent | fixed).status_code == 303
    site.api().wait(chat_id, "idle")
    changes = {"amount": "5.00", "memo": "kept", "address": AWKWARD["address"] | {"floor": 2}}
    assert repr(runs) == repr([AWKWARD | changes])


def test_stale_form_shows_the_new_arguments_and_keeps_only_what_was_typed(site, provider, runs):
    site.users["colleague"].roles.add("finance")
    chat_id, call = waiting(site, provider, ("pay", {"amount": 90}))
    me, url = site.signed_in(), f"/approvals/{call['id']}/edit"
    old_form = controls(me.get(url).text).sent
    raised = me.post(url, data=old_form | {"number/amount": "901"}, follow_redirects=True)
    assert "Waiting for approval by <strong>finance" in raised.text

    treasurer = site.signed_in("treasurer")
    stale = treasurer.post(url, data=old_form | {"text/note": "my note"})
    assert (stale.status_code, runs) == (409, [])
    assert "901" in stale.text.partition("data-current")[2].partition("</dl>")[0]
    treasurer.post(url, data=controls(stale.text).sent)
    site.api().wait(chat_id, "idle")
    assert runs == [(901, "my note")]


def test_admin_records_an_unknown_call_from_the_ledger(site, provider):
    provider.script(Reply(calls=[("wire", {"amount": 5})]))
    chat = site.api().ask()
    page, admin = f"/ledger/calls/{calls_of(chat)[0]['id']}", site.signed_in("admin")
    assert "Record what happened" in admin.get(page).text
    form = {"happened": "no", "note": "Not on the statement"}
    assert site.signed_in("outsider").post(f"{page}/resolution", data=form).status_code == 404
    after = admin.post(f"{page}/resolution", data=form, follow_redirects=True).text
    assert "It did not take effect. Not on the statement" in after
    assert "Record what happened" not in after
    late = admin.post(f"{page}/resolution", data=form | {"note": "Second look"})
    assert (late.status_code, "Second look" in late.text) == (409, True)


def test_inbox_takes_as_many_queries_for_many_calls_as_for_one(site, provider, monkeypatch):
    treasurer = site.signed_in("treasurer")
    waiting(site, provider, LARGE)
    for_one = queries_for(site, treasurer, "/approvals")
    for _ in range(2):
        waiting(site, provider, LARGE, LARGE, LARGE)
    assert queries_for(site, treasurer, "/approvals") == for_one

    monkeypatch.setattr("envoy_flask.calls.inbox.PAGE_SIZE", 4)
    pages = [treasurer.get(f"/approvals?page={page}").text for page in (1, 2)]
    assert [page.count("<article") for page in pages] == [4, 3]
