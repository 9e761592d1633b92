"""The editors' way to `calls/toolset_preview.py`."""

from typing import Any

from envoy_flask.calls import toolset_preview
from envoy_flask.calls.toolset_preview import ToolsetPreview as Preview
from envoy_flask.calls.toolset_preview import why_missing

__all__ = ["Preview", "preview", "why_missing"]


def preview(app: Any, _host: Any, _registry: Any, *rest: Any) -> Any:
    result = toolset_preview.preview(app.extensions["envoy"].calls, *rest)
    vars(result)["verdicts"] = result.offers
    return result
