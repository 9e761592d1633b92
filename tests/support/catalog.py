"""Tools for the catalog's tests, and its forms as a browser without scripts would post them."""

import re
from html import unescape
from html.parser import HTMLParser
from types import SimpleNamespace

from werkzeug.datastructures import MultiDict

from envoy_flask import hookimpl, tool


@tool(access="read", public=True)
def find(order_id: int) -> str:
    """Look an order up."""
    return "shipped"


def is_support(ctx):
    """Only the support team."""
    return "support" in ctx.roles


@tool(permit=is_support, consent="always")
def refund(amount: int) -> str:
    """Pay money back."""
    return "paid"


@tool()
def note(text: str = "") -> str:
    """Write a note."""
    return "noted"


TOOLS = (find, refund, note)


def plugin(*tools, toolsets=()):
    return SimpleNamespace(
        envoy_tools=hookimpl(lambda: tools), envoy_toolsets=hookimpl(lambda: toolsets)
    )


def put(client, path, **body):
    response = client.put(f"/api/{path}", json=body)
    assert response.status_code == 200, response.text
    return response.json


def text_of(response):
    return " ".join(unescape(response.text).split())


class EditorForm(HTMLParser):
    """The `fields` that the page's last editor would post, and the `invalid` ones' names."""

    def __init__(self, response):
        super().__init__()
        self.fields, self.invalid = MultiDict(), set()
        self._control = self._text = None
        forms = re.findall(r"<form.*?</form>", response.text, re.DOTALL)
        self.feed([form for form in forms if 'name="opened"' in form][-1])

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if "aria-invalid" in attrs:
            self.invalid.add(attrs["name"])
        unticked = attrs.get("type") in ("checkbox", "radio") and "checked" not in attrs
        if tag in ("select", "textarea"):
            self._control, self._text = attrs.get("name"), ""
        elif tag == "option" and "selected" in attrs:
            self.fields.add(self._control, attrs["value"])
        elif tag == "input" and "name" in attrs and not unticked:
            self.fields.add(attrs["name"], attrs["value"])

    def handle_data(self, data):
        if self._text is not None:
            self._text += data

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.fields.add(self._control, self._text.removeprefix("\n").replace("\n", "\r\n"))

    def filled(self, changes=None, **more):
        """With fields replaced: a list gives several values, and an empty one unticks."""
        fields = self.fields.copy()
        for name, value in ((changes or {}) | more).items():
            fields.setlist(name, value if isinstance(value, list) else [value])
        return fields


def opened(page):
    """The hidden field that says what the page's form showed."""
    return {"opened": EditorForm(page).fields["opened"]}


def submit(client, path, changes=None, **more):
    """Open a form, change some of its fields, and post it."""
    return client.post(path, data=EditorForm(client.get(path)).filled(changes, **more))
