"""An example plugin: a small shop, and a scripted model that shows it off without a key."""

from pydantic import BaseModel, Field, field_validator

from envoy_flask import Tool, Toolset, hookimpl
from envoy_flask_shop.demo import DemoProvider
from envoy_flask_shop.tools import (
    export_customers,
    find_order,
    list_orders,
    read_message,
    recall_refund,
    refund,
    returns_policy,
)


class ShopSettings(BaseModel):
    finance_above: None = None
    demo_pause: float = Field(default=0.02, ge=0, le=5)

    @field_validator("finance_above", mode="before")
    @classmethod
    def refuse_a_threshold(cls, value: object) -> None:
        # Ignoring it would raise a lower threshold to the rule's without a word.
        raise ValueError("unset it, and put the amount in the rule shop_refund.finance")


@hookimpl
def envoy_settings() -> type[ShopSettings]:
    return ShopSettings


@hookimpl
def envoy_tools() -> list[Tool]:
    return [
        list_orders,
        find_order,
        read_message,
        returns_policy,
        refund,
        recall_refund,
        export_customers,
    ]


@hookimpl
def envoy_toolsets() -> list[Toolset]:
    return [
        Toolset(
            "shop",
            description="You help the staff of a small furniture shop with orders and refunds. "
            "Look an order up before you refund it. Amounts are in US dollars.",
            tools=[export_customers],
            include=["shop-refunds"],
        ),
        Toolset(
            "shop-refunds",
            description="You handle a shop's refunds. Look an order up before you refund it.",
            tools=[refund, recall_refund],
            include=["shop-orders"],
        ),
        Toolset(
            "shop-orders",
            description="You answer questions about a shop's orders.",
            tools=[list_orders, find_order, read_message, returns_policy],
        ),
    ]


@hookimpl
def envoy_providers(settings: ShopSettings) -> list[DemoProvider]:
    return [DemoProvider(pause=settings.demo_pause)]
