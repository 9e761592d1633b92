"""Which proxy the environment names for an address."""

import httpx2

# A client does this by itself, but not one that is given a transport.
from httpx2._utils import URLPattern, get_environment_proxies


def proxy_for(url: httpx2.URL) -> str | None:
    proxies = {URLPattern(key): proxy for key, proxy in get_environment_proxies().items()}
    return next((proxies[each] for each in sorted(proxies) if each.matches(url)), None)
