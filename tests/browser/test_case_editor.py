from tests.support.browser import PHONE, accessibility_faults, sign_in
from tests.support.catalog import put
from tests.support.provider_server import Reply


def test_a_chat_becomes_a_case(make_server, provider, new_page):
    server = make_server(env={"ENVOY_PLUGINS": "basics,shop"})
    admin = server.api(server.add_user("ada", "admin", "support"))
    put(admin, "assistants/desk", toolset="shop")
    provider.script(Reply(calls=[("shop_find_order", {"order_id": 1042})]), Reply("Shipped."))
    chat_id = admin.ask("Where is 1042?", assistant="desk", toolset=None)["id"]
    page = sign_in(new_page(), server, "ada")
    page.goto(f"{server.url}/chats/{chat_id}")
    page.locator("details:has(a[href*='/cases/_new']) > summary").last.click()
    page.get_by_role("link", name="Make a case").click()
    page.get_by_label("It must say").fill("Shipped")
    page.get_by_role("button", name="More rows").click()
    page.wait_for_load_state()
    page.set_viewport_size(PHONE)
    assert not accessibility_faults(page)
    page.get_by_role("button", name="Create case").click()
    page.wait_for_url("**/cases/desk-1")
    expect = admin.get("/api/cases/desk-1").json["expect"]
    assert expect["says"] == ["Shipped"]
    assert expect["calls"] == [{"tool": "shop_find_order", "arguments": {"order_id": 1042}}]
