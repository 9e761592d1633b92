"""An operator adds a provider, in a real browser."""

from playwright.sync_api import expect

from tests.support.browser import sign_in


def test_operator_adds_a_provider_and_enables_a_model(server, page):
    sign_in(page, server, "admin", "/providers")
    page.get_by_role("link", name="Another compatible server").click()
    page.get_by_label("Name", exact=True).fill("lab")
    page.get_by_label("Label").fill("Lab server")
    page.get_by_label("Address").fill(f"{server.provider.url}/v1/chat/completions")
    page.get_by_label("Key (optional)").fill("key-of-the-lab")
    page.get_by_role("button", name="Add provider").click()
    expect(page.get_by_text("The provider lists 2 models.")).to_be_visible()
    try:
        page.get_by_label("model-large", exact=True).check()
        page.get_by_role("button", name="Save models").click()
        page.get_by_role("link", name="Options of model-large").click()
        page.get_by_label("Output limit").fill("500")
        page.get_by_role("button", name="Save and send a test message").click()
        expect(page.get_by_text("The model answered.")).to_be_visible()
        assert server.provider.requests[-1].body["max_tokens"] == 500
        page.goto(f"{server.url}/providers")
        expect(page.get_by_text("lab:model-large")).to_be_visible()
    finally:
        server.signed_in("admin").post("/providers/lab/delete")
