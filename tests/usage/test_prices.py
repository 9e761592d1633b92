import subprocess
import sys

import pytest

from envoy_flask.db.tables.chat import Message
from envoy_flask.db.tables.provider import StoredProvider
from envoy_flask.db.tables.usage import DailyUsage, Price
from envoy_flask.providers import Usage
from envoy_flask.usage import charging
from tests.support.accounting import PRICED, UNPRICED, add, rows_of, spend, stored_chat
from tests.support.catalog import submit


def test_cached_tokens_are_charged_at_their_own_rates(site):
    message = spend(site.rt.store, 10_000, 1000, 6000, 2000)
    assert message.cost == pytest.approx((2000 * 3 + 1000 * 15 + 6000 * 0.3 + 2000 * 3.75) / 1e6)
    assert (message.input_tokens, message.output_tokens, message.cached_tokens) == (
        10**4,
        1000,
        6000,
    )


def test_unknown_price_is_unknown_and_a_demo_model_is_free(site):
    assert spend(site.rt.store, 100, 10, model=UNPRICED).cost is None
    assert spend(site.rt.store, 100, 10, model="demo:shop", free=True).cost == 0
    days = {day.model: day.unpriced_tokens for day in rows_of(site.rt.store, DailyUsage)}
    assert days == {UNPRICED: 110, "demo:shop": 0}


def test_stored_provider_is_priced_by_what_it_is_and_not_by_its_key(site):
    def stored(key, preset):
        address = "http://127.0.0.1/v1"
        return StoredProvider(key=key, preset=preset, protocol="chat", label="", base_url=address)

    add(site.rt.store, stored("work", "anthropic"), stored("my-openai", "compatible"))
    assert spend(site.rt.store, 1000, 0, model="work:claude-sonnet-4-5").cost == pytest.approx(
        0.003
    )
    assert spend(site.rt.store, 1000, 0, model="my-openai:gpt-4o").cost is None


def test_attempts_add_up_on_the_message_and_in_the_day(site):
    with site.rt.store.write() as session:
        chat = stored_chat(session)
        message = Message(chat_id=chat.id, turn=1, role="assistant")
        charging.record(session, chat, message, Usage(1000, 0), estimated=True, free=False)
        charging.record(session, chat, message, Usage(1000, 100), estimated=False, free=False)
    [day] = rows_of(site.rt.store, DailyUsage)
    assert message.usage_estimated
    assert message.cost == day.cost == pytest.approx(0.0075)
    assert (day.input_tokens, day.output_tokens, day.estimated_tokens) == (2000, 100, 1000)


def test_counts_that_make_no_sense_never_give_spend_back(site):
    assert spend(site.rt.store, -5000, -5).cost == 0
    assert spend(site.rt.store, 10, 0, 500, 500).cost > 0
    assert spend(site.rt.store, 10**30, 0).input_tokens < 2**31


def test_operator_overrides_a_price_and_takes_it_back(site):
    operator = site.signed_in("operator")
    price = {"model": PRICED, "input": "1", "output": "2.50", "cache_read": "0"}
    assert submit(operator, "/prices/edit", price).status_code == 303
    assert "$2.50" in operator.get("/prices").text
    assert spend(site.rt.store, 4000, 1000, 1000, 1000).cost == pytest.approx(0.0055)
    operator.post("/prices/remove", data={"model": PRICED})
    assert spend(site.rt.store, 1000, 0).cost == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("field", "typed", "advice"),
    [
        ("input", "1,50", "Enter a number"),
        ("input", "nan", "Enter a number"),
        ("output", "-1", "Enter 0 or more"),
        ("output", "", "This is required"),
        ("model", "sonnet", "provider:model"),
    ],
)
def test_bad_price_comes_back_filled_in(site, field, typed, advice):
    price = {"model": PRICED, "input": "1", "output": "2", "cache_read": "0.125", field: typed}
    page = submit(site.signed_in("operator"), "/prices/edit", price)
    assert page.status_code == 422
    assert advice in page.text
    assert all(f'value="{value}"' in page.text for value in price.values())
    assert not rows_of(site.rt.store, Price)


def test_price_library_is_not_loaded_until_a_price_is_needed():
    probe = (
        "import sys, envoy_flask.usage.charging, envoy_flask.blueprints.operating.prices;"
        "sys.exit('genai_prices' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0
