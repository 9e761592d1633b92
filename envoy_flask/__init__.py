"""Let a language model act inside a Flask application, and stay in control of it."""

from typing import TYPE_CHECKING

from envoy_flask.app import create_app
from envoy_flask.errors import Refusal, SetupError
from envoy_flask.hookspecs import hookimpl
from envoy_flask.tools.blocks import Block, Diff, Link, Note, Table
from envoy_flask.tools.context import Ask, ToolContext
from envoy_flask.tools.credentials import Credential
from envoy_flask.tools.declaring import Tool, tool
from envoy_flask.tools.errors import (
    Forbidden,
    Invalid,
    NotFound,
    TokenRejected,
    ToolError,
    Uncertain,
)
from envoy_flask.tools.masking import Secret
from envoy_flask.tools.questions import Question
from envoy_flask.tools.results import File, Result
from envoy_flask.tools.toolsets import Toolset

if TYPE_CHECKING:
    from envoy_flask.extension import Envoy
else:

    def __getattr__(name: str) -> object:
        """`Envoy` brings in the whole product, which `envoy-flask --help` does not need."""
        if name != "Envoy":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from envoy_flask.extension import Envoy

        return Envoy

    def __dir__() -> list[str]:
        return [*globals(), "Envoy"]


__all__ = [
    "Ask",
    "Block",
    "Credential",
    "Diff",
    "Envoy",
    "File",
    "Forbidden",
    "Invalid",
    "Link",
    "NotFound",
    "Note",
    "Question",
    "Refusal",
    "Result",
    "Secret",
    "SetupError",
    "Table",
    "TokenRejected",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolset",
    "Uncertain",
    "create_app",
    "hookimpl",
    "tool",
]
