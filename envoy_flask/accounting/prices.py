"""What a model costs: an operator's price, or else the one that genai-prices ships with.

The library's data is large, so it is imported on first use. It is never updated over the network.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from envoy_flask.models.base import utc_now
from envoy_flask.models.usage import Price
from envoy_flask.providers import Usage

_MILLION = 1_000_000


@dataclass(frozen=True)
class ListPrice:
    """US dollars per million tokens, before any tier for long requests."""

    input: float
    output: float
    cache_read: float | None
    cache_write: float | None


def load_library() -> None:
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


def cost_of(session: Session, model_id: str, usage: Usage) -> float | None:
    """US dollars, or None when the price is unknown."""
    # Some servers report more cached tokens than input.
    read = min(usage.cache_read, usage.input)
    written = min(usage.cache_write, usage.input - read)
    if price := session.get(Price, model_id):
        dollars = (usage.input - read - written) * price.input + usage.output * price.output
        dollars += read * (price.input if price.cache_read is None else price.cache_read)
        dollars += written * (price.input if price.cache_write is None else price.cache_write)
        return dollars / _MILLION
    if (listed := _listed(model_id)) is None:
        return None
    from genai_prices import Usage as Counts

    counts = Counts(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return float(listed.calc_price(counts)["total_price"])


def list_price(model_id: str) -> ListPrice | None:
    if (listed := _listed(model_id)) is None:
        return None
    return ListPrice(
        _base_rate(listed.input_mtok) or 0,
        _base_rate(listed.output_mtok) or 0,
        _base_rate(listed.cache_read_mtok),
        _base_rate(listed.cache_write_mtok),
    )


def _listed(model_id: str) -> Any:
    from genai_prices.data_snapshot import get_snapshot

    provider, _, name = model_id.partition(":")
    try:
        _, model = get_snapshot().find_provider_model(name, None, provider, None)
    except LookupError:
        return None
    listed = model.get_prices(utc_now())
    # An entry with no price for tokens would make the model look free.
    return None if listed.input_mtok is None else listed


def _base_rate(rate: Any) -> float | None:
    return None if rate is None else float(getattr(rate, "base", rate))
