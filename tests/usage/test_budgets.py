import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import update

from envoy_flask.audit import forgetting
from envoy_flask.chats import commands
from envoy_flask.db.tables.assistant import Assistant
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.budget import Budget
from envoy_flask.db.tables.chat import Message
from envoy_flask.db.tables.total import TotalShare
from envoy_flask.db.tables.usage import spender_of
from envoy_flask.errors import LimitReached
from envoy_flask.usage import budgets, charging
from envoy_flask.usage.caps import CapKind
from tests.support.accounting import (
    PRICED,
    UNPRICED,
    add,
    look_up,
    rows_of,
    selects_on,
    spend,
    stored_chat,
)
from tests.support.catalog import submit
from tests.support.host import calls_of
from tests.support.provider_server import Reply
from tests.support.shop import outcome


@pytest.fixture
def site(make_site):
    return make_site(look_up, config={"ENVOY_MODELS": f"{PRICED},{UNPRICED}"})


def cap(site, path="/users", by="admin", **caps):
    response = site.api(by).put(f"/api/budgets{path}", json=caps)
    assert response.status_code == 200, response.text


def refusal(site, free=False, **columns):
    """Why a step of a new chat may not start, or None."""
    try:
        with site.rt.store.write() as session:
            chat = stored_chat(session, **columns)
            budgets.check_step(session, chat, chat.model, free)
    except LimitReached as limit:
        return limit.message
    return None


def test_cap_ends_a_turn_before_its_next_step_and_says_when_it_resets(site, provider):
    cap(site, daily_usd=0.5)
    provider.script(Reply(calls=[("look_up", {})], usage=(100_000, 20_000)))
    error = site.api().ask()["messages"][-1]["error"]
    assert "Your daily cap of $0.50 is used up" in error
    assert f"00:00 UTC on {utc_now().date() + timedelta(days=1)}" in error
    assert len(provider.requests) == 1
    assert site.api("colleague").ask()["messages"][-1]["text"] == "OK."


def test_owners_cap_binds_its_users_and_visitors_and_no_other_owner(site):
    cap(site, "/owners/north", by="operator", monthly_tokens=100)
    spend(site.rt.store, 60, 0)
    assert refusal(site) is None
    spend(site.rt.store, 30, 10, user=None, assistant="help")
    assert "organisation's monthly cap of 100 tokens" in refusal(site, user="colleague")
    assert "monthly cap" in refusal(site, user=None)
    assert refusal(site, user="outsider", owner="south") is None


def test_persons_own_cap_replaces_only_the_same_kind_of_default(site):
    cap(site, daily_tokens=10, monthly_tokens=500)
    site.api().get("/api/approvals")
    cap(site, "/users/agent", daily_tokens=1000)
    spend(site.rt.store, 100, 0)
    assert refusal(site) is None
    spend(site.rt.store, 400, 0)
    assert "monthly cap of 500 tokens" in refusal(site)


def test_day_and_month_each_reset_on_their_own(site, monkeypatch):
    def on(*day):
        for module in (charging, budgets):
            monkeypatch.setattr(module, "utc_now", lambda: datetime(*day, tzinfo=UTC))

    cap(site, daily_tokens=100, monthly_tokens=200)
    on(2031, 12, 30, 23, 59)
    spend(site.rt.store, 100, 0)
    assert "on 2031-12-31" in refusal(site)
    on(2031, 12, 31)
    assert refusal(site) is None
    spend(site.rt.store, 100, 0)
    assert "monthly cap of 200 tokens is used up. It resets at 00:00 UTC on 2032-01-01" in refusal(
        site
    )
    on(2032, 1, 1)
    assert refusal(site) is None
    assert CapKind("monthly", "usd").resets_on(date(2032, 1, 31)) == date(2032, 2, 1)


def test_model_with_no_price_is_refused_under_a_money_cap_until_it_has_one(site, provider):
    cap(site, monthly_usd=100)
    assert "Prices page" in site.api().ask(model=UNPRICED)["messages"][-1]["error"]
    assert not provider.requests
    assert refusal(site, model="demo:shop", free=True) is None
    price = {"model": UNPRICED, "input": "0", "output": "0"}
    submit(site.signed_in("operator"), "/prices/edit", price)
    assert refusal(site, model=UNPRICED) is None


def test_spend_on_a_model_with_no_price_shows_as_unknown_and_not_as_zero(site):
    site.api().ask(model=UNPRICED)
    for user, path in (("admin", "/budgets"), ("operator", "/budgets/owners")):
        page = site.signed_in(user).get(path).text
        assert ("unknown" in page, "$0.00" in page) == (True, False)


def test_stopped_reply_counts_against_the_cap(site, provider):
    cap(site, daily_tokens=200)
    reply = Reply(["Once upon", " a time"], pause_after=1, usage=None)
    provider.script(reply)
    api = site.api()
    chat_id = api.new_chat()
    api.send(chat_id, "Tell a story. " * 200)
    assert reply.paused.wait(30)
    api.post(f"/api/chats/{chat_id}/stop")
    api.wait(chat_id)
    assert "daily cap of 200 tokens is used up" in refusal(site)


def test_visitors_of_a_public_assistant_share_its_daily_tokens(site):
    add(site.rt.store, Assistant(owner="north", key="help", name="Help", daily_tokens=100))
    spend(site.rt.store, 500, 0, assistant="help")
    spend(site.rt.store, 500, 0, user=None, assistant="other")
    assert refusal(site, user=None, visitor_id="first", assistant="help") is None
    spend(site.rt.store, 100, 0, user=None, visitor_id="first", assistant="help")
    second = {"user": None, "visitor_id": "second", "assistant": "help"}
    assert "This assistant's daily cap of 100 tokens" in refusal(site, free=True, **second)
    assert refusal(site, assistant="help") is None


@pytest.mark.parametrize("caps", [{"daily_tokens": 3000}, {"daily_usd": 0.008}])
def test_steps_that_start_together_see_each_others_input(site, caps):
    add(site.rt.store, Budget(owner="north", subject="each", **caps))

    def start(_):
        try:
            with site.rt.store.write() as session:
                chat = stored_chat(session)
                budgets.check_step(session, chat, PRICED, False)
                step = {"role": "assistant", "status": "running", "input_estimate": 1000}
                session.add(Message(chat_id=chat.id, turn=1, **step))
        except LimitReached:
            return False
        return True

    with ThreadPoolExecutor(10) as pool:
        assert sum(pool.map(start, range(10))) == 3


def test_call_beyond_the_hourly_limit_is_denied_until_an_hour_has_passed(site, provider):
    def statuses():
        provider.script(Reply(calls=[("look_up", {})] * 3))
        calls = calls_of(site.api().ask())
        for call in calls:
            assert call["status"] == "ok" or "It resets in 60 min" in call["result"]["error"]
        return sorted(call["status"] for call in calls)

    cap(site, "/tools/look_up", calls_per_hour=2)
    assert statuses() == ["denied", "ok", "ok"]
    assert statuses() == ["denied"] * 3
    with site.rt.store.write() as session:
        session.execute(update(TotalShare).values(at=utc_now() - timedelta(minutes=61)))
    assert statuses() == ["denied", "ok", "ok"]


def test_neither_deleting_nor_forgetting_resets_a_cap_or_a_limit(site, provider):
    cap(site, "/tools/look_up", calls_per_hour=1)
    provider.script(Reply(calls=[("look_up", {})], usage=(500, 0)))
    commands.erase(site.rt.chats, site.api().ask()["id"])
    cap(site, "/users/agent", daily_tokens=500)
    forgetting.forget(site.rt.chats, "agent")
    assert "daily cap" in refusal(site)
    assert "is reached" in outcome(site.api(), ("look_up", {}))["result"]["error"]


def test_with_nothing_set_the_check_of_a_step_is_one_query(site):
    with site.rt.store.write() as session:
        chat = stored_chat(session)
        with selects_on(session) as sent:
            budgets.check_step(session, chat, PRICED, False)
    assert len(sent) == 1


def test_admin_sets_and_clears_caps_on_the_page(site):
    admin = site.signed_in("admin")
    spend(site.rt.store, 1500, 0)
    link = re.search(r"/budgets/person\?key=\w+", admin.get("/budgets").text)[0]
    mistaken = submit(admin, link, {"daily_usd": "2.50", "daily_tokens": "1,000"})
    assert mistaken.status_code == 422
    assert 'value="2.50"' in mistaken.text
    assert "without separators" in mistaken.text
    assert submit(admin, link, {"daily_tokens": "1000"}).status_code == 303
    assert "Cap reached" in admin.get("/budgets").text
    [user] = admin.get("/api/budgets").json["users"]
    assert (user["caps"], user["used"]["daily_tokens"]) == ({"daily_tokens": 1000}, 1500)
    submit(admin, link, daily_tokens="")
    assert not rows_of(site.rt.store, Budget)


def test_caps_are_set_only_by_those_whose_they_are(site):
    site.api().get("/api/approvals")
    admin, operator, outsider = map(site.api, ("admin", "operator", "outsider"))
    assert admin.put("/api/budgets/owners/north", json={}).status_code == 403
    assert admin.post("/budgets/owner?key=north", data={}).status_code == 403
    assert operator.put("/api/budgets/users", json={}).status_code == 403
    assert outsider.put("/api/budgets/users/agent", json={"daily_usd": 0}).status_code == 404
    assert outsider.post(f"/budgets/person?key={spender_of('agent')}").status_code == 404
    assert admin.post("/budgets/person?key=owner", data={"daily_usd": "9"}).status_code == 404
    assert admin.put("/api/budgets/tools/lookup", json={"calls_per_hour": 1}).status_code == 422
    assert admin.put("/api/budgets/users", json={"daily_usd": -1}).status_code == 422
    assert not rows_of(site.rt.store, Budget)


def test_form_names_the_models_that_a_cap_in_dollars_would_shut_out(site):
    page = site.signed_in("admin").get("/budgets/users").text
    assert UNPRICED in page
    assert PRICED not in page


def test_deleting_a_chat_in_mid_reply_still_counts_against_the_cap(site, provider):
    cap(site, daily_tokens=200)
    reply = Reply(["Once upon", " a time"], pause_after=1, usage=None)
    provider.script(reply)
    api = site.api()
    chat_id = api.new_chat()
    api.send(chat_id, "Tell a story. " * 200)
    assert reply.paused.wait(30)
    assert commands.erase(site.rt.chats, chat_id)
    assert "daily cap of 200 tokens is used up" in refusal(site)
