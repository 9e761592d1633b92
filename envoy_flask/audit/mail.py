"""Sending one plain-text email through `ENVOY_SMTP_URL`."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate
from urllib.parse import unquote, urlsplit

import httpx2

from envoy_flask.audit.outbox import TIMEOUT_SECONDS, Undelivered
from envoy_flask.config import Settings
from envoy_flask.tools.masking import redact

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_address(text: str) -> bool:
    """Whether it is one bare address, and so cannot add a header or a recipient."""
    try:
        return len(text) <= 254 and bool(Address(addr_spec=text).domain)
    except (ValueError, IndexError, AttributeError, MessageError):
        return False


def send(settings: Settings, to: str, subject: str, text: str, message_id: str) -> None:
    if not settings.smtp_url or not settings.mail_from:
        raise Undelivered("Email needs both ENVOY_SMTP_URL and ENVOY_MAIL_FROM.")
    if not is_address(to):
        raise Undelivered("The recipient's address is not valid.", answered=True)
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.mail_from, to, subject
    for header in ("From", "To"):
        message.replace_header(header, [_in_ascii(each) for each in message[header].addresses])
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{message_id}@{message['From'].addresses[0].domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(text)
    password = unquote(urlsplit(settings.smtp_url).password or "")
    try:
        _hand_over(settings.smtp_url, password, message)
    except smtplib.SMTPRecipientsRefused as error:
        code = next(iter(error.recipients.values()))[0]
        raise Undelivered(f"The server refused the recipient ({code}).", answered=True) from None
    except (OSError, UnicodeError) as error:
        raise Undelivered(f"SMTP failed: {redact(str(error), [password])[:200]}") from None


def _in_ascii(address: Address) -> Address:
    """With its domain as DNS spells it, which needs no SMTPUTF8 of the server."""
    if address.domain.isascii():
        return address
    try:
        domain = httpx2.URL(scheme="smtp", host=address.domain).raw_host.decode()
    except httpx2.InvalidURL:
        raise Undelivered("An address's domain is not valid.", answered=True) from None
    return Address(address.display_name, address.username, domain)


def _hand_over(url: str, password: str, message: EmailMessage) -> None:
    address, tls = urlsplit(url), ssl.create_default_context()
    host = address.hostname or ""
    if is_secure := address.scheme == "smtps":
        server: smtplib.SMTP = smtplib.SMTP_SSL(
            host, address.port or 465, timeout=TIMEOUT_SECONDS, context=tls
        )
    else:
        server = smtplib.SMTP(host, address.port or 587, timeout=TIMEOUT_SECONDS)
    with closing(server):
        server.ehlo()
        if not (is_secure or address.query == "tls=off"):
            _start_tls(server, tls, is_local=host in _LOOPBACK)
        if address.username:
            server.login(unquote(address.username), password)
        server.send_message(message)
        # The server has the message now, so a failure here must not have it sent again.
        with suppress(OSError):
            server.quit()


def _start_tls(server: smtplib.SMTP, tls: ssl.SSLContext, *, is_local: bool) -> None:
    if is_local:
        # It may demand TLS, but its certificate seldom names localhost, and nobody is in between.
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        with suppress(smtplib.SMTPNotSupportedError, smtplib.SMTPResponseException):
            server.starttls(context=tls)
    elif server.has_extn("starttls"):
        server.starttls(context=tls)
    else:
        raise Undelivered(
            "The mail server offers no STARTTLS, so nothing was sent. Use smtps://, or "
            "for a relay on a network that you trust, end ENVOY_SMTP_URL with ?tls=off."
        )
