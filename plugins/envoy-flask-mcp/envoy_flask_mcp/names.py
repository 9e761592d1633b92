"""Legal and unique names for servers' toolsets and tools.

A name depends on nothing but the server's name and the tool's. So it is the same in every
process, and a rule or an approval that names a tool never comes to mean another.
"""

import hashlib
import re

MAX_NAME = 64
MAX_PREFIX = 24
DIGEST_LENGTH = 8
# A name that only looks altered is altered too, so that it cannot pass for another.
LOOKS_ALTERED = re.compile(rf".*-[0-9a-f]{{{DIGEST_LENGTH}}}")


def toolset_key(server: str) -> str:
    return "mcp-" + _fitted(server, r"[A-Za-z0-9_.-]+", MAX_NAME - len("mcp-"))


def tool_prefix(server: str) -> str:
    # With no double or final underscore in the server's part, no prefix begins another.
    return _fitted(server, r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", MAX_PREFIX) + "__"


def tool_name(server: str, tool: str) -> str:
    prefix = tool_prefix(server)
    return prefix + _fitted(tool, r"[A-Za-z0-9_-]+", MAX_NAME - len(prefix))


def _fitted(name: str, legal: str, room: int) -> str:
    if len(name) <= room and re.fullmatch(legal, name) and not LOOKS_ALTERED.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:DIGEST_LENGTH]
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name)[: room - DIGEST_LENGTH - 1].strip("_")
    return f"{readable or 'x'}-{digest}"
