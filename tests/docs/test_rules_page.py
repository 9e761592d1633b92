"""Runs the nine rules of docs/rules.md against the page's own tools."""

import re
import sys
from pathlib import Path
from types import ModuleType
from typing import get_args

import pytest

from envoy_flask.catalog.definitions import RuleDefinition
from envoy_flask.catalog.exchange import edits_from
from envoy_flask.catalog.saving import Author, save
from envoy_flask.testing import User
from envoy_flask.tools.rules import Operator

pytest_plugins = ["envoy_flask.testing.fixtures"]

PATH = Path(__file__).parents[2] / "docs/rules.md"
PAGE = PATH.read_text(encoding="utf-8")
TOOLS = ("identify", "get_order", "cancel_order", "return_items", "exchange_items")
ANN, BOB = {"email": "ann@example.com"}, {"email": "bob@example.com"}


def blocks(language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


@pytest.fixture
def shop(monkeypatch):
    module = ModuleType("acme_shop")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(compile(blocks("python"), str(PATH), "exec"), vars(module))
    for number, amount in enumerate([10, 200, 201, 1001, 799], 1):
        module.orders[number] = module.Order(customer="ann", amount=amount, gift_cards=["gift-1"])
    module.orders[9] = module.Order(customer="bob", amount=10, status="pending")
    return module


@pytest.fixture
def envoy(make_envoy, shop):
    tools = [getattr(shop, name) for name in TOOLS]
    envoy = make_envoy(config={"ENVOY_PLUGINS": "basics"}, tools=tools)
    author = Author(envoy.person(User()).owner, "An import")
    with envoy.app.app_context():
        save(envoy.rt.catalog, author, edits_from(blocks("toml").encode()))
    return envoy


@pytest.fixture
def chat(envoy):
    chat = envoy.chat()
    chat.call("identify", ANN)
    return chat


def refund(chat, order, to="visa"):
    return chat.call("return_items", {"order_id": order, "refund_to": to})


def why_denied(call):
    assert call.status == "denied"
    return call.model_text


def test_customer_is_identified_first_and_only_their_orders_are_used(envoy, chat):
    assert "Identify the" in why_denied(envoy.call("get_order", {"order_id": 1}))
    assert "this customer's" in why_denied(chat.call("get_order", {"order_id": 9}))
    assert chat.call("get_order", {"order_id": 1}).status == "ok"


def test_only_a_pending_order_is_cancelled(chat, shop):
    assert "pending order" in why_denied(chat.call("cancel_order", {"order_id": 1}))
    shop.orders[1].status = "pending"
    assert chat.call("cancel_order", {"order_id": 1}).approve().status == "ok"


def test_order_is_exchanged_once_though_two_chats_ask(envoy, chat):
    other = envoy.chat()
    other.call("identify", ANN)
    first, second = (each.call("exchange_items", {"order_id": 1}) for each in (chat, other))
    assert first.approve().status == "ok"
    assert "exchanged once" in why_denied(second.approve())


def test_refunds_go_to_known_methods_three_times_a_month(chat):
    assert "original method" in why_denied(refund(chat, 1, "gift-2"))
    assert refund(chat, 1, "gift-1").approve().status == "ok"
    assert refund(chat, 2).approve().status == "ok"
    assert refund(chat, 3).approve().approve(by=User("lee", roles=["lead"])).status == "ok"
    assert "three refunds" in why_denied(refund(chat, 5))


def test_large_refunds_need_more_people_and_end_at_the_daily_total(chat):
    lead, treasurer = User("lee", roles=["lead"]), User("tess", roles=["finance"])
    call = refund(chat, 4).approve()
    assert call.approvers == ["finance", "lead"]
    assert call.approve(by=lead).approve(by=treasurer).status == "ok"
    assert refund(chat, 5).approve().approve(by=lead).status == "ok"
    assert "$2,000 a day" in why_denied(refund(chat, 3))


def test_one_step_cannot_identify_two_customers(envoy):
    calls = ("identify", ANN), ("identify", BOB), ("cancel_order", {"order_id": 9})
    envoy.model.say("", *calls)
    chat = envoy.chat().send("Cancel order 9.")
    assert [call.status for call in chat.calls] == ["ok", "denied", "denied"]
    assert chat.call("get_order", {"order_id": 1}).status == "ok"


def test_every_field_and_operator_is_documented():
    names = [*RuleDefinition.model_fields, *get_args(Operator)]
    assert [name for name in names if not re.search(f"`{name}[` ]", PAGE)] == []
