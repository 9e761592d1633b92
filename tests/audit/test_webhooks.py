from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from openai import InvalidWebhookSignatureError, OpenAI
from sqlalchemy import update

from envoy_flask.audit import delivery, outbox, retention, webhooks
from envoy_flask.cli import commands
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.webhook import Delivery, Webhook
from tests.support.accounting import ask_to_pay, look_up, pay_back, rows_of
from tests.support.provider_server import Reply
from tests.support.waiting import until


@pytest.fixture
def site(make_site):
    return make_site(look_up, pay_back, config={"ENVOY_PUBLIC_URL": "https://app.test/assistant"})


def verify(posted, secret):
    """OpenAI's SDK has a verifier of Standard Webhooks that owes nothing to our signer."""
    OpenAI(api_key="unused").webhooks.verify_signature(posted.body, posted.headers, secret=secret)


def deliver(site, done=lambda row: row.status == "delivered"):
    """The outbox, once `done` holds of every row. The site's own thread may be delivering too."""

    def attempt():
        delivery.deliver_due(site.rt.calls)
        rows = rows_of(site.rt.store, Delivery)
        return all(map(done, rows)) and rows

    return until(attempt, "the deliveries")


def change_outbox(site, **columns):
    with site.rt.store.write() as session:
        session.execute(update(Delivery).values(**columns))


def queue_tests(site, count=1):
    [webhook] = rows_of(site.rt.store, Webhook)
    with site.rt.store.write() as session:
        for _ in range(count):
            webhooks.enqueue_test(session, webhook.id)


def test_waiting_call_is_announced_signed_with_a_link_and_no_secret(site, provider, receiver):
    path, secret = receiver.subscribe(site)
    _, call_id = ask_to_pay(site, provider, card="4111-secret")
    [posted] = until(lambda: receiver.posted, "the background thread's delivery")
    verify(posted, secret)
    assert posted.json["type"] == "call.requested"
    assert posted.json["data"]["url"] == f"https://app.test/assistant/approvals/{call_id}"
    assert posted.json["data"]["call"]["approvers"] == ["finance"]
    assert b"4111" not in posted.body
    assert deliver(site)[0].payload is None
    assert secret not in site.signed_in("operator").get(path).text
    assert secret[6:] not in rows_of(site.rt.store, Webhook)[0].sealed_secret


def test_each_webhook_gets_its_owners_events_on_its_topic(site, provider, receiver):
    receiver.subscribe(site, url=f"{receiver.url}/approvals", owner="north")
    receiver.subscribe(site, url=f"{receiver.url}/calls", topic="calls")
    receiver.subscribe(site, url=f"{receiver.url}/south", topic="calls", owner="south")
    provider.script(Reply(calls=[("look_up", {})]))
    site.api().ask()
    chat_id, call_id = ask_to_pay(site, provider)
    site.api("treasurer").decide(call_id, "decline")
    site.api().wait(chat_id, "idle")
    deliver(site)
    paths = [posted.path for posted in receiver.posted]
    assert sorted(paths) == ["/events/approvals"] * 2 + ["/events/calls"] * 5


@pytest.mark.parametrize("status", [500, 307, None])
def test_failed_delivery_is_retried_under_the_same_id_and_never_redirected(site, receiver, status):
    path, _ = receiver.subscribe(site)
    receiver.status = status
    site.signed_in("operator").post(f"{path}/test")
    [failed] = deliver(site, lambda row: row.problem)
    assert (failed.status, failed.attempts) == ("waiting", 1)
    assert failed.due_at > failed.created_at
    receiver.status = 200
    change_outbox(site, due_at=utc_now())
    deliver(site)
    sent = [(posted.path, posted.headers["webhook-id"]) for posted in receiver.posted]
    assert sent == [("/events", failed.message_id)] * 2


def test_delivery_is_given_up_at_last_and_an_operator_can_start_it_over(site, receiver):
    path, _ = receiver.subscribe(site)
    receiver.status = 410
    queue_tests(site)
    deliver(site, lambda row: row.problem)
    change_outbox(site, due_at=utc_now(), attempts=len(outbox.RETRY_SECONDS))
    deliver(site, lambda row: row.status == "failed")
    operator = site.signed_in("operator")
    assert "The receiver answered 410" in operator.get(path).text
    receiver.status = 200
    operator.post(f"{path}/retry")
    deliver(site)
    change_outbox(site, created_at=utc_now() - timedelta(days=8))
    retention.tidy(site.rt.store)
    assert not rows_of(site.rt.store, Delivery)


def test_several_processes_deliver_each_event_once(site, make_site, receiver):
    receiver.subscribe(site)
    queue_tests(site, 20)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(deliver, [site, make_site(), make_site()]))
    ids = [posted.headers["webhook-id"] for posted in receiver.posted]
    assert len(ids) == len(set(ids)) == 20


def test_secret_survives_a_rotation_of_the_secret_key(site, make_site, receiver):
    _, secret = receiver.subscribe(site)
    site.rt.drain()
    queue_tests(site)
    without_old_key = make_site(config={"SECRET_KEY": "next"})
    [stuck] = deliver(without_old_key, lambda row: row.problem)
    assert "ENVOY_OLD_SECRET_KEYS" in stuck.problem

    with_both = make_site(config={"SECRET_KEY": "next", "ENVOY_OLD_SECRET_KEYS": "key-for-tests"})
    assert with_both.app.test_cli_runner().invoke(commands, ["reseal"]).exit_code == 0
    change_outbox(site, due_at=utc_now())
    deliver(without_old_key)
    verify(receiver.posted[0], secret)


def test_replaced_secret_stops_working_and_deleting_empties_the_outbox(site, receiver):
    path, old = receiver.subscribe(site)
    operator = site.signed_in("operator")
    assert "whsec_" in operator.post(f"{path}/secret").text
    queue_tests(site)
    deliver(site)
    with pytest.raises(InvalidWebhookSignatureError):
        verify(receiver.posted[0], old)
    operator.post(f"{path}/delete")
    assert not rows_of(site.rt.store, Delivery)
    assert operator.get(path).status_code == 404


def test_address_that_cannot_work_is_refused(site, receiver):
    here = receiver.url.removeprefix("http://")
    operator = site.signed_in("operator")
    for url in (
        "",
        here,
        "http://",
        f"ftp://{here}",
        f"http://a:b@{here}",
        "http://[",
        "http://a b",
    ):
        page = operator.post("/webhooks", data={"url": url, "owner": "north"})
        assert page.status_code == 422, url
        assert 'value="north"' in page.text
    assert not rows_of(site.rt.store, Webhook)


def test_unusable_proxy_shows_on_the_page_and_one_with_no_scheme_works(site, receiver, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    proxy = f"127.0.0.1:{receiver.server_port}"
    monkeypatch.setenv("http_proxy", f"ftp://login:hidden@{proxy}")
    path, _ = receiver.subscribe(site)
    queue_tests(site)
    deliver(site, lambda row: row.problem)
    page = site.signed_in("operator").get(path).text
    assert "HTTP_PROXY" in page
    assert "hidden@" not in page
    monkeypatch.setenv("http_proxy", proxy)
    change_outbox(site, due_at=utc_now())
    deliver(site)
    assert receiver.posted[0].path == receiver.url
