"""Which proxy the environment names for an address.

An httpx client works this out by itself, but not if it is given a transport, and not in public.
"""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx2


def proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(_covers(each.strip(), url) for each in proxies.get("no", "").split(",")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY names this address. One that cannot be read names none."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(entry, strict=False)
    try:
        named = urlsplit(entry if "://" in entry else f"all://{entry}")
        host, port = named.hostname, named.port
    except ValueError:
        return False
    own_port = url.port or (443 if url.scheme == "https" else 80)
    if not host or named.scheme not in ("all", url.scheme) or port not in (None, own_port):
        return False
    domain = host.removeprefix("*")
    if not domain or domain.startswith("."):
        return url.host.endswith(domain)
    return f".{url.host}".endswith(f".{domain}")
