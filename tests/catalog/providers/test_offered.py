"""Which models are offered, and in what order."""

import os

import pytest

from envoy_flask.errors import BadInput, SetupError
from envoy_flask.providers import Cancel, Finish, Model, Provider, ProviderError, Request
from envoy_flask.providers.messages import UserMessage

NO_ANTHROPIC = {"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": ""}


class Added(Provider):
    key = "added"
    models = (Model("scripted", demo=True), Model("real"))

    def stream(self, request, cancel):
        yield Finish("stop")


@pytest.fixture(autouse=True)
def _no_providers_from_the_shell(monkeypatch):
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_BASE_URL"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def models_for(make_site):
    def make(models="", providers=(), **config):
        return make_site(config={"ENVOY_MODELS": models, **config}, providers=providers).rt.models

    return make


def ids(models_for):
    return [choice.id for choice in models_for.offered("north")]


def ask(choice):
    request = Request(choice.model.name, "", (UserMessage("Hi"),))
    return list(choice.provider.stream(request, Cancel()))


def test_claude_is_the_default_when_only_its_key_is_set(models_for):
    assert models_for(providers=[Added()]).default("north").id.startswith("anthropic:claude-")


def test_demo_model_comes_last_unless_it_is_named(models_for):
    assert ids(models_for("", [Added()], **NO_ANTHROPIC)) == ["added:real", "added:scripted"]
    assert ids(models_for("added:scripted", [Added()])) == ["added:scripted", "added:real"]


def test_without_any_model_there_is_no_default(models_for):
    assert models_for(**NO_ANTHROPIC).default("north") is None


def test_each_name_reaches_its_protocol_with_its_own_key(models_for, provider):
    addresses = {f"{name}_BASE_URL": f"{provider.url}/v1" for name in ("OLLAMA", "MY_LAB")}
    models = "openai:a,openai-chat:b,anthropic:c,ollama:qwen3:8b,my-lab:e"
    for choice in models_for(models, **addresses).offered("north"):
        ask(choice)
    bearer = f"Bearer {provider.env['OPENAI_API_KEY']}"
    assert [
        (r.protocol, r.model, r.headers.get("authorization"), r.headers.get("x-api-key"))
        for r in provider.requests
    ] == [
        ("responses", "a", bearer, None),
        ("chat", "b", bearer, None),
        ("messages", "c", None, provider.env["ANTHROPIC_API_KEY"]),
        ("chat", "qwen3:8b", None, None),
        ("chat", "e", None, None),
    ]


def test_model_that_is_not_offered_cannot_be_used(models_for):
    with pytest.raises(BadInput, match="Choose one of anthropic:small"):
        models_for("anthropic:small").find("anthropic:costly", "north")


def test_unknown_provider_is_a_setup_error_that_names_the_fix(models_for):
    with pytest.raises(SetupError, match=r"'antropic'.*anthropic.*ANTROPIC_BASE_URL"):
        models_for("antropic:claude").check()


def test_missing_key_and_address_are_named(models_for):
    problems = models_for("groq:a,gpustack:b").problems()
    assert "GROQ_API_KEY" in problems[0]
    assert "GPUSTACK_BASE_URL" in problems[1]


def test_configured_provider_that_hides_a_plugins_is_reported(models_for):
    assert models_for("added:real", [Added()]).problems() == []
    (problem,) = models_for(
        "added:real", [Added()], ADDED_BASE_URL="http://127.0.0.1/v1"
    ).problems()
    assert "hides the provider 'added' of the plugin" in problem


def test_provider_without_an_address_fails_with_the_fix(models_for):
    with pytest.raises(ProviderError, match="GPUSTACK_BASE_URL"):
        ask(models_for("gpustack:b").default("north"))
