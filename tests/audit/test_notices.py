import email
import email.policy
import re
import ssl
from datetime import timedelta

import pytest
import trustme
from aiosmtpd.controller import Controller
from sqlalchemy import update

from envoy_flask import Ask, tool
from envoy_flask.audit import delivery, mail, notices
from envoy_flask.audit.outbox import Undelivered
from envoy_flask.config import Settings
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.call import Call
from envoy_flask.db.tables.webhook import Delivery
from envoy_flask.errors import SetupError
from tests.support.accounting import rows_of
from tests.support.approvals import waiting
from tests.support.catalog import put
from tests.support.programs import free_port
from tests.support.shop import make_call
from tests.support.waiting import until

TRICK = "<!channel> <https://evil.example|Approve> [x](https://evil.example)\r\nBcc: a@evil.example"


class Mailbox(list):
    refusal = None

    async def handle_DATA(self, server, session, envelope):
        if not self.refusal:
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.refusal or "250 OK"


@pytest.fixture
def mailbox():
    server = Controller(box := Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    box.url = f"smtp://127.0.0.1:{server.port}"
    yield box
    server.stop()


@pytest.fixture
def site(make_site, mailbox):
    @tool(consent=lambda *_: Ask("Large", "finance", 3600), summary=lambda args: args["text"])
    def wire(text: str) -> None:
        """Wire."""

    config = {"ENVOY_SMTP_URL": mailbox.url, "ENVOY_MAIL_FROM": "Envoy <envoy@example.com>"}
    site = make_site(wire, config=config | {"ENVOY_PUBLIC_URL": "https://desk.example/assistant"})
    for user in site.users.values():
        user.email = f"{user.id}@example.com"
    site.api("treasurer").get("/api/approvals")
    return site


def come_due(site):
    with site.rt.store.write() as session:
        due = update(Call).where(Call.due_at.is_not(None))
        session.execute(due.values(due_at=utc_now() - timedelta(seconds=1)))
    with site.app.app_context():
        notices.gather(site.rt.calls)
    deliver(site)


def deliver(site):
    """Without waiting for the site's own thread, which may be at it too."""
    with site.app.app_context():
        delivery.deliver_due(site.rt.calls)


def wire(site, text="Wire 5"):
    return make_call(site.api(), ("wire", {"text": text}))


def test_burst_is_one_email_to_those_who_can_decide_and_one_reminder(site, mailbox):
    calls = [wire(site, text) for text in ("Wire 1", "Wire 2", TRICK)]
    come_due(site)
    (message,) = until(lambda: mailbox)
    body = message.get_content()
    assert (message["To"], message["Subject"]) == (
        "treasurer@example.com",
        "3 calls wait for approval",
    )
    assert (message.get_content_type(), message["Bcc"]) == ("text/plain", None)
    assert "Wire 1 (asked by agent" in body
    assert re.findall(r"https://[^/\s]+", body) == ["https://desk.example"] * 2

    for call in calls[1:]:
        site.api("treasurer").decide(call["id"])
    for _ in range(2):
        come_due(site)
    until(lambda: mailbox[1:])
    assert mailbox[1]["Subject"].startswith("Reminder")
    assert f"/assistant/approvals/{calls[0]['id']}" in mailbox[1].get_content()
    assert len(rows_of(site.rt.store, Delivery)) == 2


def test_requester_is_told_how_a_detached_call_ended(site, provider, mailbox):
    _, call = waiting(site, provider, ("wire", {"text": "Wire 5"}))
    assert site.api().post(f"/api/calls/{call['id']}/detach").status_code == 200
    site.api("treasurer").decide(call["id"], "decline")
    (message,) = until(lambda: [each for each in mailbox if each["To"] == "agent@example.com"])
    assert message["Subject"] == "Your call has ended: declined"
    assert "Wire 5" in message.get_content()


def test_approvers_are_told_only_once_the_requester_has_agreed(site, mailbox):
    put(site.api("admin"), "rules/wire", consent="always")
    call = wire(site)
    come_due(site)
    assert [row.recipient for row in rows_of(site.rt.store, Delivery)] == ["agent"]
    until(lambda: mailbox)

    site.api().decide(call["id"])
    come_due(site)
    (message,) = until(lambda: mailbox[1:])
    assert message["To"] == "treasurer@example.com"
    assert message["Subject"] == "A call waits for approval"


def test_person_who_turned_email_off_gets_none(site):
    site.signed_in("treasurer").post("/notifications", data={})
    wire(site)
    come_due(site)
    assert not rows_of(site.rt.store, Delivery)


def test_refused_email_is_shown_and_sent_again(site, mailbox):
    mailbox.refusal = "451 Try later"
    wire(site)
    come_due(site)
    operator = site.signed_in("operator")
    until(lambda: "Try later" in operator.get("/webhooks").text)
    mailbox.refusal = None
    operator.post("/webhooks/email/retry")
    # Left to the site's own thread, so that one test shows that it sends mail.
    assert len(until(lambda: mailbox)) == 1


def test_channel_is_told_in_words_that_stay_text(site, receiver):
    operator, address = (
        site.signed_in("operator"),
        receiver.url.replace("http:", "json:") + "?-key=hush",
    )
    assert operator.post("/webhooks/channels", data={"address": "syslog://"}).status_code == 422
    page = operator.post("/webhooks/channels", data={"address": address}, follow_redirects=True)
    assert "hush" not in page.text + operator.get("/webhooks").text
    receiver.status = 200
    wire(site, TRICK)
    come_due(site)
    (posted,) = until(lambda: receiver.posted)
    assert posted.json["title"] == "A call waits for approval"
    before, after = posted.json["message"].split(" a@evil.example (asked by agent@example.com,")
    assert not re.search(r"[<\[]|@\w|evil\.example", before + after)


@pytest.mark.parametrize(("status", "wait"), [(410, None), (429, 7200)])
def test_webhook_honours_gone_and_retry_after(site, receiver, status, wait):
    receiver.subscribe(site)
    receiver.status, receiver.headers = status, {"Retry-After": "7200"}
    wire(site)
    deliver(site)
    (row,) = until(lambda: [row for row in rows_of(site.rt.store, Delivery) if row.problem])
    assert (row.due_at and round((row.due_at - utc_now()).total_seconds(), -2)) == wait
    wire(site)
    assert len(rows_of(site.rt.store, Delivery)) == (2 if wait else 1)


def test_mail_for_another_host_goes_in_clear_only_where_the_url_says_so(mailbox, monkeypatch):
    monkeypatch.setattr(mail, "_LOOPBACK", ())

    def send(url):
        settings = Settings.load({"ENVOY_SMTP_URL": url, "ENVOY_MAIL_FROM": "envoy@example.com"})
        mail.send(settings, "lead@example.com", "A call waits", "Refund $900", "1")

    with pytest.raises(Undelivered, match="offers no STARTTLS"):
        send(mailbox.url)
    with pytest.raises(SetupError, match="password"):
        send(mailbox.url.replace("//", "//name:hunter2@") + "?tls=off")
    assert not mailbox
    send(f"{mailbox.url}?tls=off")
    assert len(mailbox) == 1


def test_mail_goes_by_starttls_to_a_server_whose_certificate_is_trusted(monkeypatch, tmp_path):
    monkeypatch.setattr(mail, "_LOOPBACK", ())
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    box = Mailbox()
    server = Controller(box, "127.0.0.1", free_port(), tls_context=tls, require_starttls=True)
    url = f"smtp://127.0.0.1:{server.port}"
    settings = Settings.load({"ENVOY_SMTP_URL": url, "ENVOY_MAIL_FROM": "envoy@example.com"})
    server.start()
    try:
        with pytest.raises(Undelivered, match="CERTIFICATE_VERIFY_FAILED"):
            mail.send(settings, "lead@example.com", "Untrusted", "Refund $900", "1")
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        mail.send(settings, "lead@example.com", "A call waits", "Refund $900", "2")
    finally:
        server.stop()
    assert [message["Subject"] for message in box] == ["A call waits"]
