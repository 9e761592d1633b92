"""Narrow screens: the panel leaves the page in sight, and a table its buttons."""

from tests.support.browser import PHONE

CLEAR_OF_PANEL = """() => {
  const { left } = document.querySelector("envoy-panel").shadowRoot
    .querySelector("dialog").getBoundingClientRect();
  const edges = [...document.querySelectorAll("header, main, main *")]
    .map((each) => each.getBoundingClientRect().right);
  return left > 0 && Math.max(...edges) <= left + 1;
}"""


def test_panel_stands_beside_the_page(orderdesk, page):
    orderdesk.sign_in(page).get_by_role("link", name="1042").click()
    page.get_by_role("button", name="Assistant").click()
    for width in (1280, 1024, 820, 768):
        page.set_viewport_size({"width": width, "height": 1024})
        page.wait_for_function(CLEAR_OF_PANEL)
    page.get_by_role("button", name="Close").click()
    page.wait_for_function("() => document.body.offsetWidth > 700")


def test_revoke_is_in_sight_on_a_phone(site, visit):
    site.signed_in().post("/tokens", data={"label": "The nightly export"})
    page = visit(site, "/tokens", viewport=PHONE)
    box = page.get_by_role("button", name="Revoke").bounding_box()
    assert box["x"] + box["width"] <= PHONE["width"]
