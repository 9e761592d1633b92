"""A host for gunicorn, with a write that goes on until the test lets it end."""

import os
from pathlib import Path

from werkzeug.middleware.proxy_fix import ProxyFix

from envoy_flask import tool
from tests.support.host import Site
from tests.support.waiting import until

FOLDER = Path(os.environ["ENVOY_DATA_DIR"])


@tool
def pay() -> str:
    """Pay, slowly."""
    with (FOLDER / "payments").open("a") as payments:
        payments.write("paid\n")
    until((FOLDER / "finish").exists, timeout=120)
    return "paid"


app = ProxyFix(Site(os.environ["ENVOY_DATABASE_URL"], {}, [pay]).app)
