"""A provider's list of models says what each can do, in that provider's own words."""

import json

import pytest

from envoy_flask.providers import Model, ProviderError
from envoy_flask.providers.http.listing import read_listing


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"id": "models/m", "capabilities": ["odd"], "context_length": "long"}, {}),
        ({"meta": {"n_ctx": 1024}}, {"context_window": 1024}),
        ({"capabilities": {"pdf_input": {"supported": True}}}, {"pdfs": True}),
        ({"capabilities": {"vision": True}, "name": "M"}, {"images": True, "label": "M"}),
        ({"architecture": {"input_modalities": ["text", "image"]}}, {"images": True}),
        ({"supported_parameters": ["top_p"]}, {"tools": False}),
    ],
)
def test_abilities_are_read_from_a_wrapped_or_bare_list(entry, expected):
    entries = [{"id": "m"} | entry]
    for listing in (entries, {"data": entries}):
        assert read_listing(json.dumps(listing), Model) == [Model("m", **expected)]


@pytest.mark.parametrize("text", ["", "Running", '{"status": "ok"}', "[1]", '[{"id": 1}]'])
def test_anything_else_is_a_clear_failure(text):
    with pytest.raises(ProviderError, match="not with a list of models"):
        read_listing(text, Model)
