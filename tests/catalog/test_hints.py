"""Likely mistakes are named."""

from tests.support.catalog import put, submit, text_of
from tests.support.host import MODEL


def test_likely_mistakes_are_named(site):
    admin, operator = site.signed_in("admin"), site.signed_in("operator")
    site.signed_in("treasurer").get("/")
    submit(admin, "/assistants/_new", name="Helper", roles="Finance", model=MODEL)
    assert "hold the role 'Finance'. Did you mean 'finance'?" in text_of(admin.get("/assistants"))
    price = {"model": MODEL + "x", "input": 1, "output": 1}
    assert f"Did you mean '{MODEL}'" in text_of(
        operator.flask.get(submit(operator, "/prices/edit", price).location)
    )


def test_enabling_a_model_leaves_the_default_and_removal_names_assistants(make_site, provider):
    site = make_site(config={"ENVOY_MODELS": "", "ANTHROPIC_API_KEY": ""})
    operator = site.signed_in("operator")
    operator.post("/providers/new", data={"key": "local", "base_url": provider.url})
    for name in ("model-small", "model-large"):
        operator.post("/providers/local/models", data={"name": name})
    assert site.rt.models.default("north").id == "local:model-small"
    put(site.api("admin"), "assistants/helper", name="Helper", model="local:model-large")
    assert "These assistants need it: Helper." in operator.get("/providers/local").text
