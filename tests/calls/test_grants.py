from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.grant import Grant
from tests.support.catalog import put
from tests.support.desk import asks_for
from tests.support.driving import time_out
from tests.support.shop import at_rest, make_call, outcome, refund


@pytest.fixture
def site(make_site, shop):
    return make_site(shop.refund())


def give(site, by="agent", amount=1, **terms):
    first = make_call(api := site.api(), refund(amount, order=99))
    answer = site.api(by).decide(first["id"], grant={"seconds": 3600} | terms)
    assert answer.status_code == 200, answer.text
    at_rest(api, first)
    return site.api(by).get("/api/grants").json["grants"][0]


def test_calls_run_within_the_bounds_and_name_the_grant(site):
    grant, api = give(site, each=50, total="80.5"), site.api()
    ends = [outcome(api, refund(amount)) for amount in (50, 51, -5, 31, "30.5", 1)]
    assert [end["status"] for end in ends] == [
        "ok",
        "pending",
        "pending",
        "pending",
        "ok",
        "pending",
    ]
    assert ends[0]["grant"] == grant["id"]
    assert grant["id"][:8] in site.signed_in().get(f"/approvals/{ends[0]['id']}").text
    record = site.api("admin").get(f"/api/ledger/calls?call={ends[0]['id']}").json["calls"][0]
    assert (record["grant"], record["approved_by"]) == (grant["id"], ["agent"])
    assert "Used up" in site.signed_in().get("/approvals/grants").text


@pytest.mark.parametrize("terms", [{"total": 200}, {"calls": 5}])
def test_twelve_calls_at_once_never_overspend(site, shop, provider, terms):
    give(site, scope="user", **terms)
    provider.script(*(asks_for(refund(40, order)) for order in range(1)))
    api = site.api()
    with ThreadPoolExecutor(12) as pool:
        ends = list(pool.map(lambda order: outcome(api, refund(40, order)), range(12)))
    assert sorted(end["status"] for end in ends) == ["ok"] * 5 + ["pending"] * 7
    assert len(shop.paid) == 6


def test_grant_covers_one_requester_one_chat_and_its_givers_role(site, waiting):
    give(site)
    assert outcome(site.api(), refund(1))["status"] == "ok"
    assert outcome(site.api(), refund(600))["status"] == "pending"
    assert outcome(site.api("colleague"), refund(1))["status"] == "pending"
    assert waiting(site, refund(1))


def test_grant_ends_for_good_when_its_giver_loses_the_role(site):
    give(site, "treasurer", amount=600)
    assert outcome(site.api(), refund(600, order=2))["status"] == "ok"
    for roles in (set(), {"finance"}):
        site.users["treasurer"].roles = roles
        assert outcome(site.api(), refund(600, order=3))["status"] == "pending"


@pytest.mark.parametrize("end", ["revoked", "expired", "admin_rule"])
def test_grant_no_longer_stands_in(site, end):
    grant = give(site)
    if end == "revoked":
        assert site.api("colleague").delete(f"/api/grants/{grant['id']}").status_code == 404
        assert site.api("admin").delete(f"/api/grants/{grant['id']}").status_code == 200
    elif end == "expired":
        with site.rt.store.write() as session:
            session.execute(update(Grant).values(ends_at=utc_now() - timedelta(seconds=1)))
    else:
        put(site.api("admin"), "rules/refund", consent="always")
    assert outcome(site.api(), refund(1))["status"] == "pending"


def test_grant_does_not_answer_the_question_after_unknown(site, shop):
    give(site)
    shop.may_go_on.clear()
    call = make_call(site.api(), refund(1))
    time_out(site.rt)
    assert at_rest(site.api(), call)["status"] == "unknown"
    assert outcome(site.api(), refund(1, order=2))["status"] == "pending"


@pytest.mark.parametrize(
    ("grantable", "terms"),
    [
        (False, {}),
        (True, {"each": 5}),
        ("amount", {"seconds": 31 * 86_400}),
        ("amount", {"total": -1}),
    ],
)
def test_bad_grant_approves_nothing(make_site, shop, grantable, terms):
    api = make_site(shop.refund(grantable=grantable)).api()
    call = make_call(api, refund(1))
    assert api.decide(call["id"], grant={"seconds": 60} | terms).status_code == 422
    assert at_rest(api, call)["status"] == "pending"


def test_form_names_a_currency_sign_and_keeps_what_was_typed(site):
    call = make_call(site.api(), refund(1))
    form = {"decision": "approve", "revision": 1, "grant": "on", "seconds": 900, "each": "$50"}
    page = site.signed_in().post(f"/approvals/{call['id']}/decision", data=form)
    assert page.status_code == 422
    assert "Leave out the $ sign" in page.text
    assert 'value="$50"' in page.text
