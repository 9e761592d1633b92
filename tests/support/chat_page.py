"""Using a chat's page as a person does, and tools whose calls reach each kind of card."""

import base64
import re

from playwright.sync_api import expect

from envoy_flask import Ask, File, Result, tool

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@tool(access="read")
def look_up(order_id: int) -> dict:
    """Look an order up."""
    return {"order_id": order_id, "status": "shipped"}


@tool(consent=lambda ctx, args: args["amount"] <= 500 or Ask("Over $500", approver="finance"))
def refund(amount: int, note: str = "none") -> dict:
    """Pay money back."""
    return {"refunded": amount}


@tool()
def wire(amount: int) -> dict:
    """Fail after perhaps acting."""
    raise RuntimeError("The line went dead")


@tool(access="read")
def report() -> Result:
    """Return more than a card holds, and files."""
    files = [File(PNG, "image/png", "chart.png"), File(b"<script>", "text/html", "page.html")]
    return Result("\0" + "x" * 10_000 + "the end", files=files)


TOOLS = (look_up, refund, wire, report)


def say(page, text):
    # A reply's last words show a moment before its chat can take another message.
    expect(page.locator(".chat[data-state=responding]")).to_have_count(0)
    box = page.get_by_role("textbox", name="Message")
    # Until every script has run, the form is sent as it would be without any.
    box.evaluate("() => document.readyState === 'complete' || new Promise((go) => (onload = go))")
    box.fill(text)
    box.press("Enter")


def expect_state(page, state):
    expect(page.locator(".chat")).to_have_attribute("data-state", state)


def badges(page):
    return page.locator(".call-status")


def shown(page):
    """The markup of the messages, apart from what a page's own session and reader decide."""
    html = page.locator(".messages").inner_html()
    html = re.sub(r'(name="(?:csrf_token|once)" value=)"[^"]*"', r"\1", html)
    tags = re.findall(r"<[^>]+>|[^<]+", html)
    return [sorted(tag[:-1].split()) if tag[0] == "<" else tag for tag in tags]
