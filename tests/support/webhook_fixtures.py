"""A webhook receiver on loopback."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Posted:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, or hangs up if that is None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        self.status, self.headers = 204, {}
        self.posted = []

    def subscribe(self, site, **fields):
        """Add a webhook through the operator's page. Returns its page's path and its secret."""
        page = site.signed_in("operator").post("/webhooks", data={"url": self.url} | fields)
        assert page.status_code == 201, page.text
        return re.search(r"/webhooks/\w{32}", page.text)[0], re.search("whsec_[^<]+", page.text)[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.status
        self.server.posted.append(Posted(self.path, dict(self.headers), body))
        if status:
            self.send_response(status)
            for name, value in {"Location": "/moved", **self.server.headers}.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
