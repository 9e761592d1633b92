"""OpenTelemetry spans, named by the GenAI conventions. None holds a message, argument or result.

They cost nothing until the application sets a tracer provider. A turn can last for days and move
between processes, so its root span only marks the start. Its chat stores the `traceparent`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_tracer = trace.get_tracer("envoy_flask")
_w3c = TraceContextTextMapPropagator()


def begin_turn(chat_id: str, assistant: str | None) -> str | None:
    """The new trace's `traceparent`, or None if tracing is off."""
    facts = {"gen_ai.conversation.id": chat_id, "gen_ai.agent.name": assistant}
    with span("invoke_agent", assistant or "", None, facts):
        carrier: dict[str, str] = {}
        _w3c.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def span(
    operation: str,
    subject: str,
    parent: str | None,
    facts: dict[str, Any],
    since: datetime | None = None,
) -> Iterator[Span]:
    attributes = {name: value for name, value in facts.items() if value is not None}
    with _tracer.start_as_current_span(
        f"{operation} {subject}".rstrip(),
        _w3c.extract({"traceparent": parent}) if parent else Context(),
        SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
        {"gen_ai.operation.name": operation, **attributes},
        start_time=int(since.timestamp() * 1e9) if since else None,
        # An exception's message may quote what a person wrote.
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        yield current


def fail(current: Span, kind: str) -> None:
    current.set_attribute("error.type", kind)
    current.set_status(StatusCode.ERROR)
