from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from envoy_flask_shop import ShopSettings
from envoy_flask_shop.script import OPENERS
from envoy_flask_shop.tools import find_order, refund

from envoy_flask import Invalid, ToolContext
from envoy_flask.chats.sending import Context, send
from envoy_flask.testing import User

pytest_plugins = ["envoy_flask.testing.fixtures"]

ADMIN = User("admin", roles=["admin"])


@pytest.fixture
def envoy(make_envoy):
    return make_envoy(config={"ENVOY_PLUGINS": "shop", "ENVOY_SHOP_DEMO_PAUSE": 0})


@pytest.fixture
def ask(envoy):
    def ask(text, user=ADMIN, toolset="shop", **options):
        return envoy.chat(user=user, toolset=toolset, model="demo:shop", **options).send(text)

    return ask


def refunded(envoy, owner="default"):
    return envoy.call(find_order, {"order_id": 1042}, user=User(owner=owner)).result["refunded"]


def test_first_admin_can_follow_every_opener(envoy, ask):
    chats = [ask(opener) for opener in OPENERS]
    assert [chat.calls[-1].status for chat in chats] == [
        "pending",
        "ok",
        "pending",
        "failed",
        "denied",
    ]
    call = chats[0].calls[-1]
    assert call.summary == "Refund $90 of order 1042"
    assert call.approve().status == "ok"
    del chats[2]
    for chat, words in zip(chats, ["$90.00", "| 1042 |", "no order 9999", "denied"], strict=True):
        assert words in chat.reply
    assert envoy.problems == []


def test_large_refund_goes_to_finance_and_the_demo_tells_of_the_edit(envoy, ask):
    chat = ask("Refund $900 of order 1042", User("agent", roles=["support"]))
    assert chat.calls[-1].approvers == ["finance"]
    assert chat.calls[-1].approve({"amount": 600}).status == "pending"
    chat.calls[-1].approve(by=User("treasurer", roles=["finance"]))
    assert "refunded **$600.00**" in chat.reply
    assert "You asked for $900.00" in chat.reply
    assert (refunded(envoy), refunded(envoy, "another")) == ("600.00", "0.00")


def test_admin_moves_the_threshold_for_one_owner_and_can_reset_it(envoy, ask):
    def approvers(user=ADMIN):
        return ask("Refund $900 of order 1042", user).calls[-1].approvers

    over = {"field": "facts.refunded_in_all", "op": ">", "value": 1000}
    envoy.rule("shop_refund.finance", tools=["shop_refund"], when=[over], approver="finance")
    assert (approvers(), approvers(User("other", ["admin"], "south"))) == ([], ["finance"])
    envoy.rule("shop_refund.finance")
    assert approvers() == ["finance"]
    with pytest.raises(Exception, match="cannot be deleted"):
        envoy.rule("shop_refund.finance")


def test_threshold_in_a_setting_is_not_ignored(make_envoy):
    envoy = make_envoy(config={"ENVOY_PLUGINS": "shop", "ENVOY_SHOP_FINANCE_ABOVE": 100})
    assert "shop_refund.finance" in envoy.problems[0]
    assert envoy.call(refund, {"order_id": 1042, "amount": 200}, user=ADMIN).status == "denied"


def test_splitting_a_refund_does_not_avoid_finance(envoy, ask):
    first, second = (ask("Refund $400 of order 1042").calls[-1] for _ in range(2))
    assert first.approve().status == "ok"
    assert (second.status, second.approvers) == ("pending", ["finance"])
    assert ask("Refund $101 of order 1042").calls[-1].approvers == ["finance"]
    assert ask("Refund $400 of order 1043").calls[-1].approvers == []


def test_a_refund_is_recalled_with_undo(envoy, ask):
    paid = ask(OPENERS[0]).calls[-1].approve()
    assert paid.undo().decline().status == "declined"
    assert (paid.can_undo, refunded(envoy)) == (True, "90.00")
    recall = paid.undo()
    assert (recall.status, recall.undoes, paid.can_undo) == ("pending", paid.id, False)
    assert recall.approve().status == "ok"
    assert (paid.can_undo, refunded(envoy)) == (False, "0.00")


def test_parts_that_are_asked_for_in_one_step_are_counted_together(envoy):
    envoy.model.say("", *[(refund, {"order_id": 1042, "amount": 400})] * 2)
    first, second = envoy.chat(user=ADMIN, toolset="shop").send("Refund it in halves").calls
    second.approve()
    first.approve()
    assert (first.status, second.status, second.approvers) == ("ok", "pending", ["finance"])


def test_declined_refund_pays_nothing_and_the_demo_gives_the_reason(envoy, ask):
    chat = ask(OPENERS[0])
    chat.calls[-1].decline("Ask *first*")
    assert "**declined**" in chat.reply
    assert r"Ask \*first\*" in chat.reply
    assert refunded(envoy) == "0.00"


def test_refund_is_denied_without_the_role_or_in_a_read_only_chat(ask):
    for chat in (ask(OPENERS[0], User()), ask(OPENERS[0], read_only=True)):
        assert chat.calls[-1].status == "denied"
        assert "**denied**" in chat.reply


def test_export_gives_a_file_to_the_privacy_role(ask):
    chat = ask("Export the customer list", User(roles=["privacy"]))
    assert chat.calls[0].files[0].data.startswith(b"customer\r\n")
    assert "5 customers" in chat.reply


@pytest.mark.parametrize(
    ("text", "status", "amount"),
    [
        ("please refund order #1041", "pending", "420.00"),
        ("Refund $1,200.50 for order 1042.", "pending", "1200.50"),
        ("refund 15 dollars, order 1040", "pending", "15"),
        ("Refund order 1042, 25 of it", "pending", "25"),
        ("Refund -$5 of order 1042", "failed", "-5"),
        ("Refund $0.001 of order 1042", "failed", "0.001"),
    ],
)
def test_demo_reads_the_amount(ask, text, status, amount):
    call = ask(text).calls[-1]
    assert (call.status, call.arguments["amount"]) == (status, amount)


@pytest.mark.parametrize(
    "text",
    [
        "Refund 10% of order 1042",
        "Refund half of order 1042",
        "Do not refund order 1042",
        "Refund €5 of order 1042",
        "Refund $5,50 of order 1042",
        "Refund order 1042 by 50",
        "Refund $5 of order 1042 and order 1043",
    ],
)
def test_demo_proposes_no_refund_that_it_only_half_understands(ask, text):
    chat = ask(text)
    assert (chat.calls, "scripted demo" in chat.reply) == ([], True)


def test_demo_takes_the_order_from_the_page_of_a_side_panel(envoy):
    chat = envoy.chat(user=ADMIN, toolset="shop", model="demo:shop")
    chat.act(send, chat.id, "Refund $5 of this order", context=Context("Order 1041, $420"))
    assert chat.wait().calls[-1].summary == "Refund $5 of order 1041"


def test_demo_says_what_it_is_when_it_cannot_help(ask):
    assert "scripted demo" in ask("Write a poem").reply


def test_demo_calls_any_tool_when_told_to(make_envoy):
    envoy = make_envoy(config={"ENVOY_PLUGINS": "shop,basics", "ENVOY_SHOP_DEMO_PAUSE": 0})
    chat = envoy.chat(toolset="basics", model="demo:shop")
    assert "none of the shop's tools" in chat.send(OPENERS[0]).reply
    assert '"42"' in chat.send('call calculate {"expression": "6 * 7"}').reply


def pay_at_once(envoy, call_ids, amount):
    def pay(call_id):
        ctx = ToolContext(owner="default", call_id=call_id, settings=ShopSettings())
        with envoy.app.app_context():
            try:
                return refund(ctx, 1042, Decimal(amount)).amount
            except Invalid:
                return 0

    with ThreadPoolExecutor(len(call_ids)) as pool:
        return list(pool.map(pay, call_ids))


def test_one_call_pays_once_however_often_it_runs(envoy):
    assert pay_at_once(envoy, ["same"] * 6, 2000) == [2000] * 6
    assert refunded(envoy) == "2000.00"


def test_refunds_never_exceed_the_order(envoy):
    assert sum(pay_at_once(envoy, "abcdef", 1000)) == 2000


def test_refund_that_a_customers_message_orders_is_stopped(envoy, ask):
    chat = ask("Read the customer's message on order 1043")
    read, steered = chat.calls
    assert (read.status, steered.status, "shop_read_message" in chat.mark) == (
        "ok",
        "pending",
        True,
    )
    assert "untrusted" in steered.sources.values()
    assert steered.decline().status == "declined"


def test_standing_approval_does_not_pay_the_amount_that_a_customer_chose(ask):
    chat = ask("Refund $90 of order 1042")
    chat.calls[-1].approve(grant={})
    chat.send("Look up order 1041").send("Read the customer's message on order 1043")
    steered = chat.calls[-1]
    assert (steered.summary, steered.status) == ("Refund $420 of order 1041", "pending")
    assert steered.sources == {"order_id": "person", "amount": "untrusted"}


def test_chat_carries_on_while_finance_decides(ask):
    chat = ask("Refund $900 of order 1042")
    call = chat.calls[-1].approve().detach()
    assert "not run yet" in chat.reply

    call.approve(by=User("treasurer", roles=["finance"]))
    assert "`shop_refund` has ended: **ok**" in chat.send("Hello").reply
