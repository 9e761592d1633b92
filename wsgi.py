"""The standalone app, for `gunicorn wsgi:app`."""

from envoy_flask.app import create_app_or_exit

app = create_app_or_exit()
