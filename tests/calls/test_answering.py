"""The model asks the person with a small form."""

import pytest
from playwright.sync_api import expect

from envoy_flask import Toolset, tool
from tests.support.browser import assert_accessible
from tests.support.chat_page import badges
from tests.support.desk import asks_for
from tests.support.host import calls_of

FIELDS = [
    {"name": "how", "kind": "choice", "choices": ["card", "voucher"]},
    {"name": "amount", "kind": "number"},
]
ASKS = ("ask_user", {"question": "How shall I pay?", "fields": FIELDS})


def test_question_waits_as_a_row_and_is_answered_in_the_page(make_site, provider, visit):
    provider.script(asks_for(ASKS))
    first = make_site()
    chat = first.api().ask(toolset="questions")
    first.rt.drain()
    site, answer = make_site(), f"/api/calls/{calls_of(chat)[0]['id']}/answer"
    assert site.api().post(answer, json={"values": {"how": "cash", "amount": 1}}).status_code == 422
    assert (
        site.api("admin").post(answer, json={"values": {"how": "card", "amount": 1}}).status_code
        == 404
    )
    page = visit(site, f"/chats/{chat['id']}")
    page.get_by_label("voucher").check()
    assert_accessible(page)
    page.get_by_label("Amount").fill("12.5")
    page.get_by_label("Amount").press("Enter")
    expect(badges(page)).to_have_text("ok")
    site.api().wait(chat["id"], "idle")
    assert provider.requests[-1].results == [{"answer": {"how": "voucher", "amount": 12.5}}]


@pytest.mark.parametrize(
    ("field", "status"), [({}, "ok"), ({"choices": ["ann@example.com"]}, "pending")]
)
def test_only_what_the_person_typed_vouches(make_site, provider, desk, field, status):
    @tool(targets=["to"])
    def mail(to: str) -> str:
        """Send."""
        return "sent"

    both = Toolset("both", include=["test", "questions"])
    api = make_site(desk.lookup(returns="untrusted"), mail, toolsets=[both]).api()
    question = ("ask_user", {"question": "To whom?", "fields": [{"name": "to"} | field]})
    provider.script(
        asks_for(("lookup", {"order": 1}), question), asks_for(("mail", {"to": "ann@example.com"}))
    )
    chat = api.ask(toolset="both")
    api.post(
        f"/api/calls/{calls_of(chat)[1]['id']}/answer", json={"values": {"to": "ann@example.com"}}
    )
    assert calls_of(api.wait(chat["id"]))[-1]["status"] == status
