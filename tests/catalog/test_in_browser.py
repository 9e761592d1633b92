from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.catalog import put
from tests.support.chat_page import badges, expect_state, say
from tests.support.provider_server import Reply


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_what_an_admin_builds_binds_a_chat_on_another_server(server, make_server, new_page):
    # Either server may take a step, so both ask the same provider.
    provider = server.provider
    shared = provider.env | {"ENVOY_PLUGINS": "basics,shop", "ENVOY_DATA_DIR": server.folder}
    other = make_server(env=shared, database_url=server.database_url)
    user = sign_in(new_page(), other, server.add_user("clerk"))
    admin = sign_in(new_page(), server, "admin", "/toolsets/_new")

    admin.get_by_label("Key").fill("front-desk")
    admin.get_by_label("calculate", exact=True).check()
    admin.get_by_label("Search tools").fill("shop returns")
    expect(admin.locator(".tool:visible")).to_have_count(1)
    row = admin.locator(".tool:visible")
    row.get_by_label("shop_returns_policy", exact=True).check()
    expect(admin.locator("#preview [data-name=shop_returns_policy]")).to_be_visible()
    try:
        put(server.api("admin"), "rules/shop_returns_policy", consent="always")
        press(admin, "Create toolset")
        expect(admin.get_by_text("front-desk is saved")).to_be_visible()

        admin.goto(f"{server.url}/prompts/_new")
        admin.get_by_label("Name").fill("Front desk tone")
        admin.get_by_label("Text").fill("Be brief.")
        press(admin, "Create prompt")
        expect(admin.get_by_text("tone is saved")).to_be_visible()

        admin.goto(f"{server.url}/assistants/_new")
        admin.get_by_label("Name", exact=True).fill("Front desk")
        admin.get_by_label("Toolset", exact=True).select_option("front-desk")
        admin.get_by_label("Prompt 1").select_option("Front desk tone")
        press(admin, "Create assistant")
        expect(admin.get_by_text("Front desk is saved")).to_be_visible()

        user.reload()
        user.get_by_role("button", name="Front desk").click()
        expect_state(user, "idle")

        admin.goto(f"{server.url}/prompts/Front desk tone/edit")
        admin.get_by_label("Text").fill("Be thorough.")
        press(admin, "Save")
        expect(admin.get_by_role("heading", name="Version 2")).to_be_visible()

        provider.script(Reply(calls=[("shop_returns_policy", {})]), Reply("Thirty days."))
        say(user, "Can I send it back?")
        # A new server's first step also imports the provider's SDK.
        expect(badges(user)).to_contain_text("pending", timeout=60_000)
        user.get_by_role("button", name="Approve:").click()
        expect(badges(user)).to_contain_text("ok")
        expect_state(user, "idle")
    finally:
        put(server.api("admin"), "rules/shop_returns_policy")
    assert set(provider.requests[0].tool_names) == {"calculate", "shop_returns_policy"}
    assert all(request.system.endswith("Be brief.") for request in provider.requests)
    other.api("clerk").ask(toolset=None, assistant="front-desk")
    assert provider.requests[-1].system.endswith("Be thorough.")


def test_picker_picks_what_is_shown_and_previews_for_anyone(server, page):
    server.signed_in(server.add_user("picker-guest")).get("/")
    sign_in(page, server, "admin", "/toolsets/_new")
    page.get_by_label("Show", exact=True).select_option("Writing")
    page.get_by_role("button", name="Pick all shown of shop").click()
    expect(page.locator("[name=tools]:checked")).to_have_count(2)
    expect(page.get_by_text("Unsaved changes")).to_be_visible()

    page.get_by_label("Show", exact=True).select_option("All tools")
    page.get_by_label("basics", exact=True).check()
    expect(page.locator(".tool[data-name=calculate]")).to_contain_text("included via basics")
    page.get_by_label("As seen by").select_option("user:picker-guest")
    expect(page.locator("#preview .withheld")).to_contain_text("not permitted")

    page.get_by_label("Search tools").fill("nothing like it")
    expect(page.get_by_text("No tool matches")).to_be_visible()


def test_assistants_prompts_are_put_in_order(server, page):
    api = server.api("admin")
    for name in ("order-a", "order-b", "order-c"):
        put(api, f"prompts/{name}", body="Text")
    put(api, "assistants/ordered", prompts=["order-a", "order-b"], roles=["admin"])
    sign_in(page, server, "admin", "/assistants/ordered")
    page.get_by_label("Prompt 3").select_option("order-c")
    page.get_by_role("button", name="Move up").nth(2).click()
    page.get_by_role("button", name="Remove").first.click()
    press(page, "Save")
    expect(page.get_by_text("is saved")).to_be_visible()
    assert api.get("/api/assistants/ordered").json["prompts"] == ["order-c", "order-b"]


def test_editor_previews_and_saves_without_scripts(server, new_page):
    page = sign_in(new_page(java_script_enabled=False), server, "admin", "/toolsets/_new")
    page.get_by_label("calculate", exact=True).check()
    press(page, "Update the preview")
    expect(page.get_by_text("gets 1 of 1 tool")).to_be_visible()
    page.get_by_label("Key").fill("scriptless")
    page.get_by_label("Key").press("Enter")
    expect(page.get_by_text("scriptless is saved")).to_be_visible()
