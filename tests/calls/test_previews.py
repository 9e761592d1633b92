import re
from decimal import Decimal

import pytest

from envoy_flask import Diff, Link, Secret, Table, Tool, tool
from envoy_flask.tools.errors import DeclarationError
from tests.support.desk import ledger_of
from tests.support.shop import at_rest, make_call, refund


def test_preview_shows_everywhere_and_the_ledger_keeps_it(make_site, shop, waiting):
    shop.remark = "<script>alert(1)</script>"
    site = make_site(shop.refund())
    chat_id, call = waiting(site, refund(600))
    assert call["preview"][0] == {"type": "diff", "label": "Left", "before": "1000", "after": "400"}
    treasurer, own = site.signed_in("treasurer"), f"/approvals/{call['id']}"
    pages = [
        site.signed_in().get(f"/chats/{chat_id}"),
        treasurer.get("/approvals"),
        treasurer.get(own),
    ]
    shop.remark = "3 minutes ago"
    site.api("treasurer").decide(call["id"])
    assert at_rest(site.api(), call)["status"] == "ok"
    pages.append(site.signed_in("admin").get(f"/ledger/calls/{call['id']}"))
    assert all("&lt;script&gt;alert(1)" in p.text and "<script>alert" not in p.text for p in pages)
    approved = next(row for row in ledger_of(site, chat_id) if row["event"] == "approved")
    assert approved["preview"] == call["preview"]

    site.api().wait(chat_id, "idle")
    site.envoy.forget("agent")
    assert not any(row["preview"] for row in ledger_of(site, chat_id))


def test_changed_diff_voids_the_approval_and_shows_what_changed(make_site, shop, waiting):
    site = make_site(shop.refund())
    chat_id, call = waiting(site, refund(40))
    shop.refunded[1] = Decimal(100)
    api = site.api()
    api.decide(call["id"], revision=1)
    again = at_rest(api, call)
    assert (again["status"], again["revision"], again["preview"][0]["before"]) == (
        "pending",
        2,
        "900",
    )
    page = site.signed_in().get(f"/chats/{chat_id}").text
    assert re.search(r"(?s)has changed since it was approved.*>1000<.*>900<", page)
    assert api.decide(call["id"], revision=1).status_code == 409
    assert not shop.paid
    api.decide(call["id"], revision=2)
    assert at_rest(api, call)["status"] == "ok"
    assert site.api("admin").get("/api/ledger/calls").json["calls"][0]["approved_by"] == ["agent"]


def test_edit_gets_a_new_preview_unless_the_data_moved_under_it(make_site, shop, waiting):
    site = make_site(shop.refund())
    _, first, second = waiting(site, refund(40), refund(40, order=2))
    api = site.api()
    too_much = api.decide(first["id"], arguments=refund(2000)[1])
    assert (too_much.status_code, too_much.json["error"]) == (422, "Only 1000 is left.")
    assert api.decide(first["id"], arguments=refund(10)[1]).json["preview"][0]["after"] == "990"
    assert at_rest(api, first)["status"] == "ok"
    shop.refunded[2] = Decimal(5)
    assert api.decide(second["id"], arguments=refund(10, order=2)[1]).json["status"] == "pending"


def test_record_keeps_the_reason_that_was_shown(make_site, shop, waiting):
    site = make_site(shop.refund(preview=None))
    chat_id, call = waiting(site, refund(40))
    shop.refunded[1] = Decimal(100)
    site.api().decide(call["id"])
    assert at_rest(site.api(), call)["reasons"] == ["40 in all"]
    assert "140 in all" not in site.signed_in().get(f"/chats/{chat_id}").text


@pytest.mark.parametrize(
    ("call", "preview", "expected"),
    [
        (refund(1, order=404), None, ("failed", "not_found")),
        (refund(1001), None, ("failed", "invalid")),
        (refund(1), lambda ctx, args: 1 / 0, ("denied", "forbidden")),
        (refund(1), lambda ctx, args: ["not a block"], ("denied", "forbidden")),
    ],
)
def test_call_that_cannot_succeed_asks_nobody(make_site, shop, call, preview, expected):
    site = make_site(shop.refund(preview=preview or shop.preview))
    made = make_call(site.api(), call)
    assert (made["status"], made["result"]["type"]) == expected


def test_blocks_hide_secrets_and_link_only_to_the_web(make_site, waiting):
    def show(ctx, args):
        words = "The quick brown fox jumps over the lazy dog, time and time again."
        return [
            Diff("Text", words, words.replace("lazy", args["pin"])),
            Table([{"pin": args["pin"]}], label="Rows"),
            Link("Run", "javascript:alert(1)"),
        ]

    @tool(consent="always", preview=show)
    def unlock(pin: Secret[str]) -> None:
        """Unlock."""

    site = make_site(unlock)
    chat_id, call = waiting(site, ("unlock", {"pin": "hush-4471"}))
    page = site.signed_in().get(f"/chats/{chat_id}").text
    assert "hush-4471" not in page + str(call) + str(ledger_of(site, chat_id))
    assert "<del>lazy </del><ins>•••••••• </ins>" in page
    assert 'href="javascript' not in page


@pytest.mark.parametrize(
    "declared",
    [
        {"preview": 1},
        {"grantable": "amont"},
        {"targets": "order"},
        {"returns": "Untrusted"},
        {"serial": lambda: 1},
    ],
)
def test_mistaken_declaration_is_refused(shop, declared):
    with pytest.raises(DeclarationError):
        shop.refund(**declared)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("sends", (True,)),
        ("returns", "external"),
        ("verify", True),
        ("credential", "tracker"),
        ("targets", ["absent"]),
        ("pinned", True),
        ("send", True),
        ("Returns", "untrusted"),
        ("untrusted", True),
        ("serail", True),
    ],
)
def test_subclass_with_a_mistaken_protection_is_refused(name, value):
    fetch = type("Fetch", (Tool,), {"run": lambda self: None, name: value})
    with pytest.raises(DeclarationError, match=name):
        _ = fetch().safeguards


def test_subclass_may_have_a_method_that_is_named_like_a_declaration():
    class Fetch(Tool):
        def send(self): ...

        def preview(self, ctx, args):
            return []

        def run(self) -> None: ...

    assert Fetch().safeguards.preview(None, {}) == []
