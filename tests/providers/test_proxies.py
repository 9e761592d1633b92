import os

import httpx2
import pytest

from envoy_flask.providers.http.proxies import proxy_for


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3:8000", "11.1.2.3"),
        ("*.corp.example", "llm.corp.example", "notcorp.example"),
        ("localhost, ::1", "[::1]:11434", "[::2]"),
        ("corp.example", "corp.example", "notcorp.example"),
        ("Corp.Example,", "llm.corp.example", "corp.example.net"),
        (".corp.example", "llm.corp.example", "corp.example"),
        ("[, a:b, [::1]:80", "[::1]", "[::1]:81"),
        ("http://a.example, https://b.example", "a.example", "b.example"),
        ("fd00::/8", "[fd12::1]", "[fe12::1]"),
        ("llm.example:8000", "llm.example:8000", "llm.example:9000"),
    ],
)
def test_no_proxy_takes_networks_wildcards_and_ports(monkeypatch, no_proxy, direct, proxied):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTP_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(httpx2.URL(f"http://{direct}/v1")) is None
    assert proxy_for(httpx2.URL(f"http://{proxied}/v1")) == "http://proxy.example:3128"
