"""What pages ask of a host's `can_decide` while many calls wait."""

import re

import pytest

from envoy_flask.calls import approvals
from tests.support.host import User
from tests.support.shop import make_call, refund


@pytest.fixture
def asked():
    return []


@pytest.fixture
def site(make_site, shop, asked, monkeypatch):
    """Orders 1 to 8 wait, and the staff may decide the odd ones."""

    def can_decide(user, call):
        asked.append(order := call.arguments["order"])
        return user.id == "staff" and order % 2 == 1

    monkeypatch.setattr(approvals, "_LOADED_AT_ONCE", 4)
    site = make_site(shop.refund(), can_decide=can_decide)
    site.users["staff"] = User("staff", "vendor")
    for order in range(1, 9):
        assert make_call(site.api(), refund(600, order))["status"] == "pending"
    asked.clear()
    return site


def badge(site, user):
    return re.findall(r'class="count">([^<]*)', site.api(user).get("/sidebar").text)


def test_sidebar_asks_about_the_newest_only_and_says_that_there_may_be_more(
    site, asked, monkeypatch
):
    assert (badge(site, "staff"), sorted(asked)) == (["2+"], [5, 6, 7, 8])
    assert (badge(site, "outsider"), badge(site, "treasurer")) == (["?"], ["8"])
    assert "4 calls wait for you" in site.api("staff").get("/approvals").text

    monkeypatch.setattr(approvals, "_LOADED_AT_ONCE", 8)
    assert (badge(site, "staff"), badge(site, "outsider")) == (["4"], [])
    monkeypatch.setattr(approvals, "_CHARS_AT_ONCE", 1)
    asked.clear()
    assert (badge(site, "staff"), asked) == (["?"], [8])


def test_api_asks_until_its_page_is_full_and_misses_nothing(site, asked):
    page = site.api("staff").get("/api/approvals?limit=1").json
    assert max(asked) == 4
    calls = page["calls"]
    while page["next"]:
        page = site.api("staff").get(f"/api/approvals?limit=1&after={page['next']}").json
        calls += page["calls"]
    assert [call["arguments"]["order"] for call in calls] == [1, 3, 5, 7]


def test_one_owners_flood_does_not_crowd_out_the_calls_of_another(site, asked):
    site.users |= {"busy": User("busy", "east"), "clerk": User("clerk", "vendor")}
    for order in (21, 23):
        make_call(site.api("clerk"), refund(600, order))
    make_call(site.api(), refund(600, 9))
    for order in range(100, 112, 2):
        make_call(site.api("busy"), refund(600, order))
    asked.clear()
    assert (badge(site, "staff"), sorted(asked)) == (["3+"], [9, 21, 23, 110])
