import re

from prometheus_client.parser import text_string_to_metric_families

from envoy_flask import tool
from tests.support.host import MODEL, ApiClient, calls_of
from tests.support.manual import manual_page
from tests.support.provider_server import Reply

METERED = {"ENVOY_METRICS_TOKEN": "scraper"}


@tool(consent="always")
def refund() -> None:
    """Pay back."""
    raise RuntimeError("perhaps after paying")


def scrape(site):
    text = ApiClient(site, {"Authorization": "Bearer scraper"}).get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_health_needs_no_sign_in_and_follows_the_schema(site, make_standalone, tmp_path):
    assert ApiClient(site, {}).get("/healthz").json == {"status": "ok"}
    behind = make_standalone(ENVOY_DATABASE_URL=f"sqlite:///{tmp_path}/new.db")
    response = behind.browser().get("/healthz")
    assert (response.status_code, "envoy-flask upgrade" in response.json["error"]) == (503, True)
    behind.run("upgrade")
    assert behind.browser().get("/healthz").status_code == 200


def test_metrics_are_only_for_their_token(site, make_site):
    assert ApiClient(site, {"Authorization": "Bearer "}).get("/metrics").status_code == 404
    metered = make_site(config=METERED)
    wrong = ApiClient(metered, {"Authorization": "Bearer é"})
    for client in [wrong, ApiClient(metered, {}), metered.api("operator")]:
        assert client.get("/metrics").status_code == 401


def test_any_worker_reports_what_another_did(make_site, provider):
    odd_model = 'anthropic:a"b\\c'
    api = make_site(refund, config={"ENVOY_MODELS": f"{MODEL},{odd_model}"}).api()
    bystander = make_site(refund, config=METERED | {"ENVOY_MODELS": f"{MODEL},{odd_model}"})
    provider.script(Reply(calls=[("refund", {})], usage=(100, 7)))
    chat = api.ask(model=odd_model)

    waiting = scrape(bystander)
    assert waiting["envoy_chats", "waiting"] == waiting["envoy_calls", "pending"] == 1
    assert waiting["envoy_tokens_total", odd_model, "input"] == 100
    assert waiting[("envoy_oldest_pending_call_seconds",)] > 0

    api.decide(calls_of(chat)[0]["id"])
    api.wait(chat["id"], "idle")
    settled = scrape(bystander)
    assert settled["envoy_calls", "pending"] == 0
    assert settled["envoy_calls", "unknown"] == settled[("envoy_unresolved_calls",)] == 1
    documented = re.findall(r"^\| `(envoy_\w+)`", manual_page("deploying"), re.MULTILINE)
    text = ApiClient(bystander, {"Authorization": "Bearer scraper"}).get("/metrics").text
    assert set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE)) == set(documented)
    assert settled["envoy_tool_calls", "refund", "unknown"] == 1
