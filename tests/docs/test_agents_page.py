"""The manual's outside agents, each at its defaults, through an approval that takes a while."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial

import pytest
from pydantic import BaseModel

from envoy_flask import tool
from tests.support.agent_model import model_on_loopback
from tests.support.agents import agent_of
from tests.support.manual import code_blocks
from tests.support.programs import absent, need
from tests.support.servers import ROOT

pytestmark = pytest.mark.heavy

PYTHON = ROOT / ".venv-agents/bin/python"
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}
# Two waits outlast the OpenAI Agents SDK's timeout, and would use up Pydantic AI's retries.
WAITS = 2


class Receipt(BaseModel):
    number: str
    # With no zone, this would break the `date-time` of an output schema.
    paid_at: datetime


@pytest.fixture
def paid():
    return []


@pytest.fixture
def site(make_site, paid):
    @tool
    def shop_refund(order_id: int, amount: int) -> Receipt:
        """Refund an order."""
        paid.append((order_id, amount))
        return Receipt(number="R-77", paid_at=datetime.fromisoformat("2026-03-01T09:30"))

    return make_site(shop_refund)


@pytest.fixture
def env(site, serve, tmp_path):
    """Nothing is inherited, so no key, proxy or tracing of the developer's reaches a client."""
    token = agent_of(site).headers["Authorization"].removeprefix("Bearer ")
    return NO_TELEMETRY | {
        "HOME": str(tmp_path),
        "MCP_URL": f"{serve(site)}/mcp/test",
        "TOKEN": token,
    }


def call_in(text):
    return re.search(r"/approvals/([\w-]+)", text)[1]


def test_python_agents_wait_for_a_person_and_learn_of_their_edit(site, env, paid):
    if not PYTHON.exists():
        absent("The agent frameworks are not installed. Run: make agents")
    orders = {"agents": 1, "pydantic_ai": 2, "langchain_mcp_adapters": 3}

    # Side by side, since each spends most of its time waiting.
    with ThreadPoolExecutor(len(orders)) as pool:
        list(pool.map(partial(refund_through, site, env, paid), orders, orders.values()))

    assert sorted(paid) == [(order, 30) for order in orders.values()]


def refund_through(site, env, paid, library, order):
    [code] = [each for each in code_blocks("agents", "python") if f"from {library}" in each]
    seen = []

    def reply(results):
        if not results:
            return "shop_refund", {"order_id": order, "amount": 40}
        seen.append((results[-1], order in dict(paid)))
        if "envoy_get_outcome" not in results[-1]:
            return results[-1]
        if len(results) == WAITS:
            site.api().decide(call_in(results[-1]), arguments={"order_id": order, "amount": 30})
        return "envoy_get_outcome", {"call_id": call_in(results[-1])}

    with model_on_loopback(reply) as url:
        env = env | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "sk-loopback"}
        ran = subprocess.run([PYTHON, "-I", "-c", code], env=env, capture_output=True, text=True)

    assert ran.returncode == 0, f"{library}: {ran.stderr}"
    assert len(seen) > WAITS, (library, seen)
    for result, was_paid in seen[:WAITS]:
        assert "Nothing has been done yet" in result, library
        assert not was_paid, library
    assert "R-77" in ran.stdout, library
    assert "A person changed the arguments" in ran.stdout, library


def test_typescript_client_waits_for_a_person(site, env, paid):
    node = need("node", how="Install it: apt-get install npm")
    if not (ROOT / "node_modules/@modelcontextprotocol/client").exists():
        absent("The TypeScript client of MCP is not installed. With npm on the PATH, run: make axe")
    [code] = code_blocks("agents", "js")
    command = [node, "--input-type=module", "--eval", code]

    with subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True) as client:
        try:
            [call] = {call_in(client.stdout.readline()) for _ in range(WAITS)}
            assert paid == []
            site.api().decide(call)
            said, _ = client.communicate()
        finally:
            client.kill()

    assert client.returncode == 0
    assert "R-77" in said
    assert paid == [(1042, 40)]
