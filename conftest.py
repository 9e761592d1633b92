"""What holds for every test, the plugins' too."""

import gc
import os
import re
import time
from pathlib import Path

import pytest
from hypothesis.internal.conjecture import providers

# At Python's 700, collecting takes a tenth of the run, and more of the imports.
gc.set_threshold(50_000)

# Every module of tests/support whose name ends in "fixtures".
pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("tests/support/*fixtures.py"))
]

# No test may reach a real provider, or a real installation's database.
for name in list(os.environ):
    if re.search(r"^(ENVOY_(?!TEST_)|ANTHROPIC_|OPENAI_)|_(API_KEY|BASE_URL)$", name):
        del os.environ[name]

# Nor need it trust a public authority, and each HTTP client would load them all anew.
os.environ.pop("SSL_CERT_FILE", None)
os.environ["SSL_CERT_DIR"] = str(Path(__file__).parent / "tests/support")

# Hypothesis also draws the constants of whichever modules have been imported. A seeded test would
# then depend on the tests before it.
providers._get_local_constants = providers.Constants


@pytest.fixture(autouse=True)
def _clear_of_midnight():
    """Totals, budgets and the tests' schedules turn at 00:00 UTC, so no test starts near it."""
    day, before, after = 86_400, 45, 2
    into_the_gap = (time.time() + before) % day
    if into_the_gap < before + after:
        time.sleep(before + after - into_the_gap)


@pytest.fixture(autouse=True)
def _push_request_context():
    """Replaces pytest-flask's, which leaks `g` and the signed-in user between clients."""
