"""gunicorn reads this when it is started here: `gunicorn wsgi:app`."""

from envoy_flask.gunicorn_config import *  # noqa: F403

# The master loads the app, so a mistake in the set-up is reported once and not by each worker.
preload_app = True
