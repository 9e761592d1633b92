"""A whole gunicorn configuration: `gunicorn -c python:envoy_flask.gunicorn_config yourapp:app`.

It is read before the app is, so it sees settings in the environment only.
"""

import sys

from envoy_flask import serving
from envoy_flask.config import Settings
from envoy_flask.errors import SetupError

try:
    globals().update(serving.options(Settings.load({})))
except SetupError as error:
    sys.exit(f"Error: {error}")
