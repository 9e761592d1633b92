"""Real providers speak TLS, which replaces the socket and reads a record at a time."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from envoy_flask.providers import Cancel
from tests.providers.conversing import Conversation
from tests.support.provider_server import ProviderServer, Reply


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path = tmp_path / "loopback.pem"
    path.write_bytes(signed.public_bytes(Encoding.PEM) + private)
    return path


@pytest.fixture
def chat(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with ProviderServer(tls) as server:
        yield Conversation(server)


def test_gathering_does_not_hold_a_fast_stream_to_one_token_a_wait(chat):
    chat.change(max_reply_seconds=60)
    assert chat.step("anthropic", Reply(["a"] * 3000)).text == "a" * 3000


def test_cancel_wakes_a_read_inside_tls(chat):
    reply, cancel = Reply(["One", "Two"], pause_after=1), Cancel()
    with ThreadPoolExecutor() as pool:
        step = pool.submit(chat.step, "openai", reply, cancel)
        assert reply.paused.wait(30)
        cancel.set()
        assert step.result(30).failure is None
    assert reply.disconnected.wait(30)


def test_untrusted_certificate_gets_no_key(chat, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate" in chat.step("openai").failure.message
    assert not chat.server.requests
