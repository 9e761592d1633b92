import re
from pathlib import Path
from types import SimpleNamespace

from tests.support.host import calls_of
from tests.support.provider_server import Reply

ROOT = Path(__file__).parents[2]


def test_tool_on_the_first_screen_works_as_printed(make_site, provider):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    payments = SimpleNamespace(refund=lambda order, dollars, idempotency_key: idempotency_key)
    exec(code, names := {"payments": payments})
    site = make_site(names["refund_order"])
    provider.script(Reply(calls=[("refund_order", {"order_id": 7, "dollars": 900})]))

    chat = site.api().ask()
    (call,) = calls_of(chat)
    assert call["approvers"] == ["finance"]
    site.api("treasurer").decide(call["id"])
    assert calls_of(site.api().wait(chat["id"], "idle"))[0]["result"] == call["id"]


def test_every_link_in_the_manual_leads_somewhere():
    patterns = ("*.md", "docs/*.md", "plugins/*/README.md", "examples/*/README.md")
    broken = [
        f"{page.relative_to(ROOT)}: {target}"
        for pattern in patterns
        for page in ROOT.glob(pattern)
        for target in re.findall(r'(?:\]\(|<img src=")(?!https?:|#)([^)"#]+)', page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []
