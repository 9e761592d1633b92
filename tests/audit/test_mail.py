import ssl
from contextlib import contextmanager

import pytest
import trustme
from aiosmtpd.controller import Controller

from envoy_flask.audit import mail
from envoy_flask.config import Settings
from envoy_flask.errors import SetupError
from envoy_flask.operations.checks import check_email
from tests.support.programs import free_port


class Envelopes(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope)
        return "250 OK"


class RudeAtTheEnd(Envelopes):
    async def handle_QUIT(self, server, session, envelope):
        return "421 Closing"


@contextmanager
def serving(box, sender="envoy@example.com", **options):
    server = Controller(box, "127.0.0.1", free_port(), **options)
    server.start()
    try:
        url = f"smtp://127.0.0.1:{server.port}"
        yield Settings.load({"ENVOY_SMTP_URL": url, "ENVOY_MAIL_FROM": sender})
    finally:
        server.stop()


def test_message_that_the_server_took_counts_as_sent():
    with serving(box := RudeAtTheEnd()) as settings:
        mail.send(settings, "lead@example.com", "A call waits", "Refund", "1")
    assert len(box) == 1


def test_domains_beyond_ascii_need_nothing_of_the_server():
    with serving(box := Envelopes(), "Büro <envoy@straße.example>", enable_SMTPUTF8=False) as site:
        mail.send(site, "lead@münchen.example", "A call waits", "Refund", "1")
    assert box[0].rcpt_tos == ["lead@xn--mnchen-3ya.example"]
    assert box[0].mail_from == "envoy@xn--strae-oqa.example"


def test_local_server_that_demands_starttls_gets_it():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("mail.example").configure_cert(tls)
    with serving(box := Envelopes(), tls_context=tls, require_starttls=True) as settings:
        mail.send(settings, "lead@example.com", "A call waits", "Refund", "1")
    assert len(box) == 1


@pytest.mark.parametrize("password", ["ab/hush", "12/hush", "/hush", "12?hush", "12#hush"])
def test_password_with_a_bare_sign_is_refused_with_the_cure(password):
    with pytest.raises(SetupError, match="Percent-encode") as refusal:
        Settings.load({"ENVOY_SMTP_URL": f"smtp://name:{password}@mail.example:587"})
    assert "hush" not in str(refusal.value)


def test_doctor_and_page_say_that_links_lead_nowhere(make_site):
    site = make_site(config={"ENVOY_SMTP_URL": f"smtp://127.0.0.1:{free_port()}"})
    assert "lead nowhere. Set ENVOY_PUBLIC_URL" in str(list(check_email(site.rt)))
    assert "emails, channels and events lead" in site.signed_in("operator").get("/webhooks").text
