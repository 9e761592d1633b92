import json
import re

import pytest
import requests

from envoy_flask.audit import channels
from envoy_flask.errors import BadInput

LINK = "https://my-desk.example/help_desk/approvals"
DISCORD = f"discord://{'1' * 18}/{'a' * 64}"
TEAMS = "workflow://teams.example/abc123/signature"


@pytest.fixture
def posted(monkeypatch):
    """The bodies that Apprise would post. The services' hosts are fixed, so nothing is sent."""
    bodies = []

    def send(session, request, **options):
        bodies.append(json.loads(request.body))
        answer = requests.Response()
        answer.status_code, answer._content = 200, b"ok"
        return answer

    monkeypatch.setattr(requests.Session, "send", send)
    return bodies


def test_long_notice_is_split_to_fit(posted):
    lines = [f"• Refund {n} {'word ' * 50}end" for n in range(10)]
    channels.send(DISCORD, "10 calls wait", "\n".join([*lines, "", f"Sign in: {LINK}"]))
    parts = [body["content"] for body in posted]
    assert max(map(len, parts)) <= 2000
    assert all(any(line in part for part in parts) for line in [*lines, LINK])


@pytest.mark.parametrize(
    ("address", "link"),
    [
        (TEAMS, f"]({LINK})"),
        (DISCORD, LINK),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", LINK),
        ("gchat://space/key/token", f"<{LINK}|"),
        ("mmosts://chat.example/3ccdd113474722377935511fc85d3dd4", LINK),
    ],
)
def test_link_arrives_whole(posted, address, link):
    channels.send(address, "A call waits", f"• Refund (asked by ann)\n\nSign in: {LINK}")
    assert link in json.dumps(posted)


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("json://one.example/a, syslog://", "one address"),
        ("json://one.example/a?x=1;json://two.example", "one address"),
        (f"{DISCORD} {TEAMS}", "one address"),
        ("msteams://team/a/b/c", "workflow"),
    ],
)
def test_address_is_refused_with_advice(address, advice):
    with pytest.raises(BadInput) as refusal:
        channels.Channel.from_form({"address": address})
    assert advice in refusal.value.fields["address"]


@pytest.mark.parametrize("text", ["Mail ann.lee@example.com.", 'to="a_b+c@mail.shop.example"'])
def test_email_address_can_be_copied(text):
    assert channels.inert(text) == text


@pytest.mark.parametrize(
    "text",
    ["https://www.shop.example/a", "@ann", "a@everyone.example", "a-@ann.lee", "a@shop.example/a"],
)
def test_link_or_mention_reads_as_written_but_is_none(text):
    shown = channels.inert(text)
    assert shown.replace("\u200b", "") == text
    assert not re.search(r"@\w|://|\w\.|\.\w", shown)


@pytest.mark.parametrize("address", [DISCORD, f"mmosts://chat.example/{'a' * 32}"])
def test_web_address_is_set_as_code_where_that_makes_no_link(posted, address):
    words = channels.inert("Open https://shop.example/a, or a.example/@everyone")
    channels.send(address, "A call waits", f"• {words}\n\nSign in: {LINK}")
    sent = json.dumps(posted)
    assert "Open `https://shop.example/a`, or" in sent
    assert f"Sign in: {LINK}" in sent
    assert "@everyone" not in sent
