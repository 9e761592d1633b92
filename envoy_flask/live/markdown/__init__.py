"""Markdown from models and people, as HTML that runs nothing and loads nothing.

`pieces` cuts text into short parts that render independently, `html` and `code` render one part,
and `stream` keeps a growing reply up to date by rendering only its unfinished part.
"""

from envoy_flask.live.markdown.stream import MarkdownStream, Patch, render_markdown
from envoy_flask.live.markdown.typed import render_typed

__all__ = ["MarkdownStream", "Patch", "render_markdown", "render_typed"]
