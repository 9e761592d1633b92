"""Fetching a client's metadata document. No test here can connect to any server but its own."""

import socket
import threading
from ipaddress import ip_address

import pytest

from envoy_flask.blueprints.oauth import client_documents
from envoy_flask.blueprints.oauth.client_documents import fetch_client_document
from envoy_flask.errors import BadInput
from envoy_flask.providers.http import public
from envoy_flask.providers.http.public import is_public
from tests.support.documents import HOST, serving_documents


@pytest.fixture
def site(monkeypatch, tmp_path):
    connect = socket.socket.connect
    with serving_documents(monkeypatch, tmp_path) as server:

        def connect_to_the_site_alone(self, address):
            assert address == server.server_address
            connect(self, address)

        monkeypatch.setattr(socket.socket, "connect", connect_to_the_site_alone)
        yield server


def refusal(client_id):
    with pytest.raises(BadInput) as caught:
        fetch_client_document(client_id)
    return caught.value.message


def test_document_comes_from_the_address_that_was_checked(site):
    assert fetch_client_document(site.publish(client_name="Desk"))["client_name"] == "Desk"
    assert site.lookups == [HOST, "127.0.0.1"]
    assert site.requests == [(f"{HOST}:{site.server_port}", "/client.json")]


def test_documents_are_kept_for_a_while_and_failures_are_not(site, monkeypatch):
    assert "answered 503" in refusal(site.answer("/client.json", head="503 Busy"))
    fetch_client_document(client_id := site.publish())["redirect_uris"].clear()
    site.publish(client_name="Renamed")
    kept = fetch_client_document(client_id)
    assert kept["redirect_uris"]
    assert "client_name" not in kept
    monkeypatch.setattr(client_documents, "_KEPT_SECONDS", 1e-6)
    assert fetch_client_document(client_id)["client_name"] == "Renamed"


def test_loopback_is_refused_by_name_and_by_number(site, monkeypatch):
    monkeypatch.setattr(public, "is_public", is_public)
    for host in (HOST, "127.0.0.1", "unknown.test"):
        assert "not at a public address" in refusal(site.publish().replace(HOST, host))
    assert not site.requests


def test_one_inner_address_among_a_names_addresses_refuses_it(site):
    site.names[HOST] = ["127.0.0.1", "127.0.0.2"]
    assert "not at a public address" in refusal(site.publish())


def test_which_addresses_are_public():
    inner = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.0.0.100
        192.168.0.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
        64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2002:a00:1:: fc00::1 fe80::1 fec0::1 ff0e::1"""
    assert [each for each in inner.split() if is_public(ip_address(each))] == []
    assert all(is_public(ip_address(each)) for each in ("11.0.0.1", "2600::1", "64:ff9b::11.0.0.1"))


def test_id_that_is_no_fit_address_is_not_looked_up(site):
    origin = site.origin
    for client_id in [
        *(origin + end for end in ("", "/", "/a#b", "/a/../b", "/%2e/b", "/a b", "/" + "a" * 500)),
        origin.replace("https", "http") + "/a",
        origin.replace("//", "//me@") + "/a",
        f"https://{HOST}:99999/a",
        "https://[/a",
        "",
    ]:
        assert "must be an https:// address" in refusal(client_id)
    assert not site.lookups


def test_redirect_is_not_followed(site):
    moved = site.answer("/old", head=f"302 Found\r\nLocation: {site.publish()}")
    assert "Redirects are not followed" in refusal(moved)
    assert len(site.requests) == 1


def test_certificate_must_be_for_the_name(site):
    site.names["other.test"] = ["127.0.0.1"]
    assert "certificate" in refusal(site.publish().replace(HOST, "other.test"))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"client_id": "https://other.test/client.json"}, "its client_id is not the address"),
        ({"redirect_uris": []}, "redirect_uris"),
        ({"redirect_uris": "http://127.0.0.1/back"}, "redirect_uris"),
        ({"redirect_uris": [1]}, "redirect_uris"),
        ({"client_name": ["Desk"]}, "client_name"),
        ({"token_endpoint_auth_method": "client_secret_post"}, "client secret"),
        ({"client_name": "a" * 10_000}, "larger than 10,000 bytes"),
    ],
)
def test_faulty_document_is_refused_with_the_cause(site, fields, cause):
    assert cause in refusal(site.publish(**fields))


def test_body_that_is_no_object_is_refused(site):
    for body in (b"<html>", b"[]", b"\xff", b"[" * 9000):
        assert "not a JSON object" in refusal(site.answer("/client.json", body))


def test_deadline_covers_an_answer_that_drips_and_a_lookup_that_hangs(site, monkeypatch):
    over = threading.Event()

    def drip(out):
        out.write(b"HTTP/1.0 200 OK\r\n\r\n")
        while not over.wait(0.02):
            out.write(b" ")

    site.answers["/slow"] = drip
    monkeypatch.setattr(client_documents, "SECONDS", 0.3)
    try:
        assert "within 0.3 seconds" in refusal(site.origin + "/slow")
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: over.wait())
        assert "within 0.3 seconds" in refusal(site.publish())
    finally:
        over.set()
