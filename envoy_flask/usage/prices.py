"""What a model costs: an operator's price, or else the one that genai-prices ships with.

The library's data is large, so it is imported on first use. It is never updated over the network.
"""

from functools import lru_cache
from typing import Any

from pydantic import Field, field_validator
from sqlalchemy import bindparam, literal, select
from sqlalchemy.orm import Session

from envoy_flask.db.store import Store
from envoy_flask.db.tables.base import utc_now
from envoy_flask.db.tables.provider import StoredProvider
from envoy_flask.db.tables.usage import Price
from envoy_flask.forms import Dollars, Form
from envoy_flask.providers import Usage

_MILLION = 1_000_000
_STORED = (
    select(Price.input, Price.output, Price.cache_read, Price.cache_write)
    .add_columns(StoredProvider.preset, StoredProvider.base_url)
    .select_from(select(literal(1)).subquery())
    .outerjoin(Price, Price.model == bindparam("model"))
    .outerjoin(StoredProvider, StoredProvider.key == bindparam("provider"))
)


class Rates(Form):
    """US dollars per million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class OwnPrice(Rates):
    model: str = Field(max_length=300)

    @field_validator("model")
    @classmethod
    def _name_a_provider(cls, model: str) -> str:
        if not all(model.partition(":")):
            raise ValueError("Write it as provider:model, such as ollama:qwen3:8b")
        return model


def load_library() -> None:
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


def cost_of(session: Session, model_id: str, usage: Usage) -> float | None:
    """US dollars, or None when the price is unknown."""
    # Some servers report more cached tokens than input.
    read = min(usage.cache_read, usage.input)
    written = min(usage.cache_write, usage.input - read)
    price = _stored(session, model_id)
    if price.input is not None:
        dollars = (usage.input - read - written) * price.input + usage.output * price.output
        dollars += read * (price.input if price.cache_read is None else price.cache_read)
        dollars += written * (price.input if price.cache_write is None else price.cache_write)
        return float(dollars / _MILLION)
    if (listed := _listed(model_id, price)) is None:
        return None
    from genai_prices import Usage as Counts

    counts = Counts(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return float(listed.calc_price(counts)["total_price"])


def unpriced(store: Store, model_ids: list[str]) -> list[str]:
    """The models with no known price, which cannot be used under a cap in dollars."""
    load_library()
    with store.read() as session:
        return [model for model in model_ids if cost_of(session, model, Usage(0, 0)) is None]


def list_price(session: Session, model_id: str) -> Rates | None:
    """The library's base price, without its higher tiers for long requests."""
    if (listed := _listed(model_id, _stored(session, model_id))) is None:
        return None
    return Rates(
        input=_base_rate(listed.input_mtok) or 0,
        output=_base_rate(listed.output_mtok) or 0,
        cache_read=_base_rate(listed.cache_read_mtok),
        cache_write=_base_rate(listed.cache_write_mtok),
    )


def _stored(session: Session, model_id: str) -> Any:
    """An operator's price for the model, and its stored provider. What is missing is all None."""
    keys = {"model": model_id, "provider": model_id.partition(":")[0]}
    return session.connection().execute(_STORED, keys).one()


def _listed(model_id: str, stored: Any) -> Any:
    key, _, name = model_id.partition(":")
    # An operator picks a stored provider's key freely, so it says nothing of who bills for it.
    provider: str | None = stored.preset or key
    address = None
    if stored.preset == "compatible":
        provider, address = None, stored.base_url
    if (model := _find_model(name, provider, address)) is None:
        return None
    listed = model.get_prices(utc_now())
    # An entry with no price for tokens would make the model look free.
    return None if listed.input_mtok is None else listed


@lru_cache(maxsize=256)
def _find_model(name: str, provider: str | None, address: str | None) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, provider, address)[1]
    except LookupError:
        return None


def _base_rate(rate: Any) -> float | None:
    return None if rate is None else float(getattr(rate, "base", rate))
