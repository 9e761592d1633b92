"""The small host as a process of its own, with tools that keep their record in files.

With HOST_BROKER_URL set, it has a Celery app of its own as well.
"""

import os
from pathlib import Path

from tests.support.host import Site
from tests.support.processes import Till

celery = None
if broker := os.environ.get("HOST_BROKER_URL"):
    from celery import Celery

    celery = Celery("host", broker=broker)

_till = Till(Path(os.environ["ENVOY_DATA_DIR"]))
app = Site(os.environ["ENVOY_DATABASE_URL"], {}, _till.tools(), celery=celery).app
