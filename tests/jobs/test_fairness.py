"""No one user or tool keeps the others' work from starting, and health says when one tries."""

from threading import Event

import pytest
from prometheus_client.parser import text_string_to_metric_families

from envoy_flask.jobs.fairness import Fairness
from envoy_flask.jobs.job import Job
from tests.support.host import ApiClient
from tests.support.provider_server import Reply
from tests.support.shop import make_call, outcome
from tests.support.waiting import until


def job(owner, user, number=0):
    return Job("call", f"{user}{number}", "chat", "tool", user, owner)


def test_owners_and_then_users_take_turns():
    waiting = [*(job("north", "a", n) for n in range(3)), job("north", "b"), job("south", "c")]
    order = Fairness().in_turns(waiting, running=[job("north", "a", 9)])
    assert [each.id for each in order] == ["c0", "b0", "a0", "a1", "a2"]


def test_other_tenant_goes_next_however_long_the_queue(make_site, desk):
    site = make_site(desk.slow(), config={"ENVOY_THREADS_PER_TOOL": 1})
    for _ in range(8):
        make_call(site.api(), ("slow", {}))
    assert desk.entered.wait(30)
    theirs = make_call(site.api("outsider"), ("slow", {}))
    desk.release.set()
    until(lambda: len(desk.runs) == 9)
    assert desk.ran("slow").index(theirs["id"]) == 1


def test_call_behind_threads_that_hang_fails_as_not_run(make_site, desk):
    config = {"ENVOY_THREADS_PER_TOOL": 1, "ENVOY_MAX_QUEUE_SECONDS": 1, "ENVOY_METRICS_TOKEN": "t"}
    site = make_site(desk.slow(timeout=0.1, access="read"), config=config)
    assert outcome(site.api(), ("slow", {}))["status"] == "failed"
    late = outcome(site.api("outsider"), ("slow", {}))
    assert (late["status"], late["result"]["type"], len(desk.runs)) == ("failed", "not_run", 1)
    assert "every thread of slow" in late["result"]["error"]
    assert site.api().get("/healthz").json == {"status": "degraded", "hanging_tools": ["slow"]}
    metrics = ApiClient(site, {"Authorization": "Bearer t"})
    until(lambda: 'envoy_hanging_threads{tool="slow"} 1' in metrics.get("/metrics").text)


def test_health_notices_a_sweep_that_has_stopped(make_site, desk):
    site = make_site(config={"ENVOY_LEASE_SECONDS": 1})
    site.rt.runner.sweep.run = lambda: desk.release.wait(60)
    until(lambda: "sweep has stopped" in site.api().get("/healthz").text)
    doctor = ["envoy", "doctor"]
    until(
        lambda: (
            "The sweep of the embedded process"
            in site.app.test_cli_runner().invoke(args=doctor).output
        )
    )


@pytest.mark.sqlite_only
def test_health_notices_a_file_that_cannot_be_written(make_site, database_url):
    read_only = f"{database_url.replace(':///', ':///file:')}?mode=ro&uri=true"
    answer = make_site(config={"SQLALCHEMY_DATABASE_URI": read_only}).signed_in().get("/healthz")
    assert (answer.status_code, "readonly database" in answer.text) == (503, True)


def test_metrics_count_providers_failures_and_waits(make_site, provider):
    site = make_site(config={"ENVOY_METRICS_TOKEN": "t"})
    provider.script(Reply(status=529, retry_after=0))
    site.api().ask()

    def samples():
        text = ApiClient(site, {"Authorization": "Bearer t"}).get("/metrics").text
        families = text_string_to_metric_families(text)
        return {(s.name, s.labels.get("outcome")): s.value for f in families for s in f.samples}

    until(lambda: samples().get(("envoy_provider_first_event_seconds_count", None)) == 1)
    assert samples()["envoy_provider_requests_total", "unavailable"] == 1


def test_new_calls_do_not_take_the_thread_that_another_user_waits_for(make_site):
    site = make_site(config={"ENVOY_THREADS_PER_TOOL": 2})
    site.api().get("/healthz")
    runner, sweeping, done = site.rt.runner, Event(), Event()
    ends = [Event(), done]
    runner.sweep._offer_all = lambda *_: (sweeping.set(), done.wait(30))
    assert sweeping.wait(30)
    try:
        for number, end in enumerate(ends):
            assert runner.offer(job("north", "a", number), lambda _, end=end: end.wait(30))
        assert not runner.offer(job("north", "b"), id)
        ends[0].set()
        until(lambda: job("north", "a", 0) not in runner._active)
        assert not runner.offer(job("north", "a", 2), id)
        assert runner.offer(job("north", "b"), id)
    finally:
        done.set()
