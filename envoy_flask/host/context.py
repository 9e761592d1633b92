"""An app context in which `url_for` works, though there is no request."""

from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from flask.ctx import AppContext
from werkzeug.routing import MapAdapter


def context_with_urls(app: Flask, site_url: str | None) -> AppContext:
    context = app.app_context()
    if context.url_adapter is None and site_url:
        site = urlsplit(site_url)
        context.url_adapter = app.url_map.bind(site.netloc, site.path, url_scheme=site.scheme)
    elif context.url_adapter is None:
        root = app.config["APPLICATION_ROOT"]
        context.url_adapter = _PathsOnly(app.url_map, "", root, "", "http", "/", "GET")
    return context


class _PathsOnly(MapAdapter):
    """Builds paths when the host's address is unknown, so that `url_for` cannot fail a write."""

    def build(self, *args: Any, **options: Any) -> str:
        options.update(force_external=False, url_scheme=None)
        return super().build(*args, **options)
