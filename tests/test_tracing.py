"""A turn is one trace, whichever process does the work, and it holds no text."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from envoy_flask import tracing
from tests.support.desk import asks_for
from tests.support.host import calls_of
from tests.support.provider_server import Reply


def test_steps_waits_and_calls_share_the_turns_trace(make_site, desk, provider, monkeypatch):
    traces, spans = TracerProvider(), InMemorySpanExporter()
    traces.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(tracing, "_tracer", traces.get_tracer("test"))
    provider.script(asks_for(("refund", {"amount": 5, "note": "private"})), Reply("private"))
    chat = make_site(desk.refund()).api().ask("private")
    other = make_site(desk.refund()).api()
    other.decide(calls_of(chat)[0]["id"])
    other.wait(chat["id"], "idle")
    ended, step = spans.get_finished_spans(), "chat claude-sonnet-5-6"
    names = ["invoke_agent", step, "wait_for_approval refund", "execute_tool refund", step]
    assert [span.name for span in ended] == names
    assert len({span.context.trace_id for span in ended}) == 1
    assert ended[1].attributes["gen_ai.usage.input_tokens"] == 10
    assert not any("private" in span.to_json() for span in ended)
