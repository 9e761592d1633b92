"""The operators' pages for providers and models."""

import pytest
from sqlalchemy import text

from envoy_flask.errors import SetupError
from envoy_flask.operations.keys import reseal
from envoy_flask.providers import Cancel, ProviderError, Request, UserMessage
from tests.support.catalog import opened, submit
from tests.support.host import MODEL
from tests.support.provider_server import ProviderServer, Reply

KEY = "gsk-secret-of-the-provider"
OPTIONS = "/providers/groq/model?name=model-large"


@pytest.fixture
def operator(site):
    return site.signed_in("operator")


@pytest.fixture
def groq(operator, provider):
    """The form that added a provider, one of whose models is enabled."""
    form = {"key": "groq", "label": "Groq", "base_url": f"{provider.url}/v1", "api_key": KEY}
    assert operator.post("/providers/new?preset=groq", data=form).status_code == 303
    operator.post("/providers/groq/enabled", data={"enabled": "model-large", "opened": "{}"})
    return form | {"api_key": ""} | opened(operator.get("/providers/groq"))


def offered(site):
    return [choice.id for choice in site.rt.models.offered("north")]


def ask(site, model_id="groq:model-large"):
    choice = site.rt.models.find(model_id, "north")
    request = Request(choice.model.name, "", (UserMessage("Hi"),), options=choice.model.options)
    return list(choice.provider.stream(request, Cancel()))


def test_every_route_is_for_operators_only(site, groq):
    admin = site.signed_in("admin")
    rules = [r for r in site.app.url_map.iter_rules() if r.endpoint.startswith("envoy.providers.")]
    assert rules
    for rule in rules:
        path = rule.rule.removeprefix(site.rt.url_prefix).replace("<key>", "groq")
        for method in rule.methods & {"GET", "POST"}:
            assert admin.open(method, path).status_code == 403


def test_enabled_model_and_default_reach_another_worker(make_site, operator, groq, provider):
    other = make_site()
    assert offered(other) == [MODEL, "groq:model-large"]
    operator.post("/default-model", data={"model": "groq:model-large"})
    assert offered(other) == ["groq:model-large", MODEL]
    ask(other)
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"
    operator.post("/providers/groq/enabled", data={"opened": '{"model-large": true}'})
    assert offered(other) == [MODEL]


def test_secrets_are_in_no_page_and_no_row(site, operator, groq):
    submit(operator, OPTIONS, {"headers": "X-Gateway: header-secret"})
    refused = operator.post("/providers/groq", data=groq | {"api_key": KEY, "base_url": "x"})
    refused_too = submit(operator, OPTIONS, {"headers": "X-A: header-secret", "max_output": "x"})
    pages = [refused, refused_too, *map(operator.get, ("/providers", "/providers/groq", OPTIONS))]
    with site.rt.store.read() as session:
        tables = ("envoy_provider", "envoy_model")
        rows = [session.execute(text(f"SELECT * FROM {table}")).all() for table in tables]
    everything = repr(rows) + "".join(page.text for page in pages)
    assert [page.status_code for page in pages] == [422, 422, 200, 200, 200]
    assert "X-Gateway" in everything
    assert KEY not in everything
    assert "header-secret" not in everything


def test_new_address_gets_none_of_the_old_secrets(site, operator, groq):
    submit(operator, OPTIONS, {"headers": "X-Gateway: header-secret"})
    ask(site)
    with ProviderServer() as elsewhere:
        moved = groq | {"base_url": f"{elsewhere.url}/v1"}
        refused = operator.post("/providers/groq", data=moved)
        assert refused.status_code == 422
        assert "enter the key again" in refused.text
        assert elsewhere.url in refused.text
        operator.post("/providers/groq", data=moved | {"api_key": "another-key"})
        ask(site)
    assert elsewhere.requests[0].headers["authorization"] == "Bearer another-key"
    assert "x-gateway" not in elsewhere.requests[0].headers


def test_second_save_is_told_of_the_first_and_can_then_replace_it(site, operator, groq, provider):
    operator.post("/providers/groq", data=groq | {"label": "First"})
    second = operator.post("/providers/groq", data=groq | {"label": "Second"})
    assert second.status_code == 409
    assert 'value="Second"' in second.text
    operator.post("/providers/groq", data=groq | {"label": "Second"} | opened(second))
    assert site.rt.models.sources().providers["groq"].label == "Second"
    ask(site)
    assert provider.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_failed_connection_test_names_the_cause_without_the_key(operator, groq, provider):
    provider.keys = {"some-other-key"}
    page = operator.post("/providers/groq/list", follow_redirects=True).text
    provider.refusals.clear()
    assert "The provider refused the key" in page
    assert KEY not in page


def test_options_are_sent_and_survive_a_new_listing(site, operator, groq, provider):
    form = {"max_output": "2,000", "temperature": "0", "reasoning_effort": "low", "tools": "on"}
    form |= {"parameters": '{"top_p": 0.5}', "headers": "X-Team: blue", "context_window": "9000"}
    page = operator.flask.get(submit(operator, OPTIONS, form, test="on").location)
    assert "The model answered." in page.text
    operator.post("/providers/groq/list")
    ask(site)
    expected = {"max_tokens": 2000, "temperature": 0, "reasoning_effort": "low", "top_p": 0.5}
    assert provider.requests[-1].body.items() >= expected.items()
    assert provider.requests[-1].headers["x-team"] == "blue"
    assert site.rt.models.find("groq:model-large", "north").model.context_window == 9000


def test_failed_test_message_shows_the_providers_words(operator, groq, provider):
    provider.script(Reply(status=404, error="No model <b>of that name</b>"))
    page = operator.flask.get(submit(operator, OPTIONS, test="on").location)
    assert "No model &lt;b&gt;of that name" in page.text


def test_model_form_comes_back_with_every_mistake_marked(operator, groq):
    form = {"max_output": "lots", "temperature": "nan", "parameters": '{"model": "other"}'}
    form |= {"headers": "Host: elsewhere", "tool_choice": "a b", "context_window": "-1"}
    page = submit(operator, OPTIONS, form)
    assert page.status_code == 422
    assert page.text.count('aria-invalid="true"') == len(form)
    assert 'value="lots"' in page.text


@pytest.mark.parametrize(
    "mistake",
    [
        {"key": "anthropic"},
        {"key": "a:b"},
        {"base_url": "ftp://127.0.0.1"},
        {"base_url": "http://127.0.0.1:port"},
        {"base_url": "http://name:word@127.0.0.1"},
        {"api_key": ""},
        {"api_key": "two\nlines"},
    ],
)
def test_bad_provider_is_refused_and_nobody_is_contacted(operator, provider, mistake):
    form = {"key": "mine", "base_url": provider.url, "api_key": KEY} | mistake
    page = operator.post("/providers/new?preset=groq", data=form)
    assert page.status_code == 422
    assert f'id="field-{next(iter(mistake))}-error"' in page.text
    assert not provider.listings


def test_model_from_the_environment_takes_options_too(site, operator, provider):
    submit(operator, "/providers/anthropic/model?name=claude-sonnet-5-6", {"web_search": "on"})
    ask(site, MODEL)
    assert provider.requests[0].tool_names == ["web_search"]
    assert "set in the environment" in operator.get("/providers/anthropic").text
    assert operator.post("/providers/anthropic/delete").status_code == 404


def test_listing_tells_the_window_of_a_model_from_the_environment(site, operator, provider):
    provider.models = [{"id": "claude-sonnet-5-6", "max_input_tokens": 1_000_000}]
    operator.post("/providers/anthropic/list")
    assert site.rt.models.find(MODEL, "north").model.context_window == 1_000_000


def test_unlisted_model_can_be_added_and_leaves_with_its_provider(site, operator, groq):
    operator.post("/providers/groq/models", data={"name": "org/model:8b"})
    operator.post("/providers/groq/list")
    assert "groq:org/model:8b" in offered(site)
    operator.post("/providers/groq/delete")
    assert offered(site) == [MODEL]


def test_rotating_the_secret_key_keeps_stored_secrets(make_site, operator, groq, provider):
    submit(operator, OPTIONS, {"headers": "X-Team: blue"})
    renewed = make_site(config={"SECRET_KEY": "the-new-key"})
    assert "different secret key" in renewed.rt.models.problems()[0]
    with pytest.raises(ProviderError, match="different secret key"):
        ask(renewed)
    with pytest.raises(SetupError, match="ENVOY_OLD_SECRET_KEYS"):
        reseal(renewed.rt)
    assert not provider.requests

    both = {"SECRET_KEY": "the-new-key", "ENVOY_OLD_SECRET_KEYS": "key-for-tests"}
    assert reseal(make_site(config=both).rt) == 2
    ask(renewed)
    assert provider.requests[0].headers["x-team"] == "blue"


def test_a_plugins_model_can_be_made_the_default(make_site):
    site = make_site(config={"ENVOY_PLUGINS": ["shop"]})
    [usual, scripted] = offered(site)
    site.signed_in("operator").post("/default-model", data={"model": scripted})
    assert offered(site) == [scripted, usual]


@pytest.mark.parametrize("parameters", ['{"top_p": 1e999}', '{"stop": "\\ud800"}'])
def test_parameters_that_could_not_be_sent_are_refused(operator, groq, parameters):
    assert submit(operator, OPTIONS, {"parameters": parameters}).status_code == 422
    assert operator.get(OPTIONS).status_code == 200
