"""An HTTPS server on loopback for client ID metadata documents, and a resolver that leads to it."""

import json
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import trustme

from envoy_flask.blueprints.oauth import client_documents
from envoy_flask.providers.http import public

HOST = "client.test"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.headers["Host"], self.path))
        with suppress(OSError):
            self.server.answers[self.path](self.wfile)

    def log_message(self, *_):
        pass


class DocumentServer(ThreadingHTTPServer):
    def __init__(self, authority):
        super().__init__(("127.0.0.1", 0), _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(HOST).configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"https://{HOST}:{self.server_port}"
        self.answers, self.requests, self.lookups = {}, [], []
        self.names = {HOST: ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"]}

    def answer(self, path, body=b"", head="200 OK"):
        self.answers[path] = lambda out: out.write(f"HTTP/1.0 {head}\r\n\r\n".encode() + body)
        return self.origin + path

    def publish(self, path="/client.json", **fields):
        document = {"client_id": self.origin + path, "redirect_uris": ["http://127.0.0.1/back"]}
        return self.answer(path, json.dumps(document | fields).encode())

    def resolve(self, host, port, *_, **__):
        """It gives loopback addresses only, so no connection can leave this computer."""
        host = host.decode() if isinstance(host, bytes) else host
        self.lookups.append(host)
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "Unknown name")
        assert all(ip_address(each).is_loopback for each in self.names[host])
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (ip, port)) for ip in self.names[host]]


@contextmanager
def serving_documents(monkeypatch, folder):
    """In this process, 127.0.0.1 counts as public, and no real name is looked up."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "authority.pem"))
    monkeypatch.setattr(public, "is_public", lambda address: str(address) == "127.0.0.1")
    client_documents._document.cache_clear()
    with DocumentServer(authority) as server:
        monkeypatch.setattr(socket, "getaddrinfo", server.resolve)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
