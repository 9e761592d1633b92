"""What becomes of the work of somebody who has stopped signing on."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from envoy_flask.chats import automations
from envoy_flask.db.tables.account import Account
from envoy_flask.db.tables.automation import Automation
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.token import issue_token
from tests.standalone.test_single_sign_on import idp, sign_on
from tests.support.catalog import put
from tests.support.host import ApiClient
from tests.support.waiting import until

__all__ = ["idp"]


@pytest.fixture
def site(make_standalone, idp):
    idp.set_user("s1", "it", "helpdesk", preferred_username="ann")
    site = make_standalone(ENVOY_PLUGINS="basics,shop", **idp.env)
    site.add_user("root", "admin", "finance")
    sign_on(site, idp)
    return site


def api(site, name):
    with site.rt.store.write() as session:
        return ApiClient(site, {"Authorization": f"Bearer {issue_token(session, name, 'test')}"})


def lapse(site):
    with site.rt.store.write() as session:
        session.execute(update(Account).values(confirmed_at=utc_now() - timedelta(days=8)))


def test_automation_pauses_when_due_and_stays_paused_after_signing_on(site, idp):
    ann = api(site, "ann")
    put(ann, "assistants/helper", name="Helper", toolset="shop")
    put(ann, "automations/daily", assistant="helper", message="Go.", schedule="0 0 * * *")
    lapse(site)
    with site.rt.store.write() as session:
        session.execute(update(Automation).values(next_at=utc_now() - timedelta(minutes=1)))
    with site.app.app_context():
        automations.run_due(site.rt.chats)
    sign_on(site, idp)
    assert "no longer has access" in ann.get("/api/automations/daily").json["paused_reason"]


@pytest.mark.parametrize(("has_lapsed", "outcome"), [(False, "ok"), (True, "denied")])
def test_approved_call_runs_only_if_its_account_has_not_lapsed(site, has_lapsed, outcome):
    ann, arguments = api(site, "ann"), {"order_id": 1042, "amount": 900}
    asked = ann.post(
        "/api/calls", json={"toolset": "shop", "tool": "shop_refund", "arguments": arguments}
    )
    assert asked.status_code < 300, asked.text
    call_id = asked.json["id"]

    def status():
        with site.rt.store.read() as session:
            return session.get(Call, call_id).status

    ann.decide(call_id)
    assert status() == "pending"
    if has_lapsed:
        lapse(site)
    site.rt.start()
    api(site, "root").decide(call_id)
    until(lambda: status() == outcome, status)
