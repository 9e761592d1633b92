"""Trying an unsaved draft on the shop's cases, from its editor."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from sqlalchemy import func, select

from envoy_flask.db.tables.replay import Replay
from tests.support.browser import PHONE, assert_accessible, sign_in
from tests.support.catalog import put
from tests.support.forks import Fork
from tests.support.provider_server import Reply
from tests.support.servers import ROOT, Server

CASES = ROOT / "plugins" / "envoy-flask-shop" / "cases.toml"
DEMO = {"ENVOY_PLUGINS": "shop", "ENVOY_MODELS": None, "ENVOY_SHOP_DEMO_PAUSE": 0}


def command(server, *words):
    """The exit status, and what was printed."""
    log = server.folder / "command.log"
    log.write_text("")
    line = ["flask", "--app", "envoy_flask:create_app", "envoy", *map(str, words)]
    return Fork(line, cwd=ROOT, env=server.env, log=log).wait(120), log.read_text()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shop"), env=DEMO) as server:
        server.add_user("admin", "admin")
        status, printed = command(server, "import", CASES)
        assert status == 0, printed
        yield server


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_toolset_without_the_refund_newly_fails_and_can_still_be_saved(shop, page):
    sign_in(page, shop, "admin", "/toolsets/shop-refunds")
    refund = page.locator("[name=tools][value=shop_refund]")
    refund.uncheck()
    press(page, "Try on 4 cases")
    panel = page.locator("#replay")
    expect(panel).to_contain_text("tokens")
    page.get_by_role("button", name="Start", exact=True).dblclick()
    expect(panel.get_by_role("status").first).to_contain_text("2 newly fail")
    expect(panel.locator("details[open]")).to_have_count(2)
    expect(panel.locator("details[open]").first).to_contain_text("shop_refund")
    expect(panel.get_by_role("button", name="Stop")).to_be_hidden()
    expect(refund).not_to_be_checked()
    assert_accessible(page)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    admin = shop.api("admin")
    assert "shop_refund" in admin.get("/api/toolsets/shop-refunds").json["tools"]

    press(page, "Save")
    expect(page.get_by_text("shop-refunds is saved")).to_be_visible()
    assert "shop_refund" not in admin.get("/api/toolsets/shop-refunds").json["tools"]

    refund.check()
    press(page, "Try on 4 cases")
    press(page, "Start")
    expect(panel.get_by_role("status").first).to_contain_text("2 newly pass")
    press(page, "Save")
    expect(page.get_by_text("shop-refunds is saved")).to_be_visible()


def test_prompt_is_tried_without_javascript(shop, new_page):
    page = sign_in(new_page(java_script_enabled=False), shop, "admin", "/prompts/shop-manners/edit")
    page.get_by_label("Text").fill("Be kind.")
    press(page, "Try on 4 cases")
    page.get_by_label("Text").fill("Be very kind.")
    press(page, "Start")
    expect(page.locator("#replay")).to_contain_text("Nothing has started")
    press(page, "Start")
    while page.locator("progress").count():
        press(page, "Show progress")
    expect(page.locator("#replay")).to_contain_text("4 still pass")
    press(page, "Save")
    assert shop.api("admin").get("/api/prompts/shop-manners").json["body"] == "Be very kind."


def test_a_draft_that_cannot_be_saved_is_not_tried(shop, page):
    sign_in(page, shop, "admin", "/assistants/shop-desk")
    page.get_by_text("Step limit and model options").click()
    page.get_by_label("Temperature").fill("9")
    press(page, "Try on 4 cases")
    expect(page.get_by_label("Temperature")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#replay")).to_have_count(0)


def test_prompt_is_tried_on_the_cases_of_all_its_assistants_and_no_others(shop, page):
    admin = shop.api("admin")
    put(admin, "prompts/shared", body="Be brief.")
    sign_in(page, shop, "admin", "/prompts/shared/edit")
    expect(page.get_by_role("button", name="Try on")).to_have_count(0)
    for key in ("first", "second"):
        put(admin, f"assistants/{key}", prompts=["shared"])
        put(admin, f"cases/{key}", assistant=key, messages=["Hi"], expect={"says": ["demo"]})
    page.reload()
    page.get_by_label("Text").fill("Be thorough.")
    press(page, "Try on 2 cases")
    press(page, "Start")
    expect(page.locator("#replay summary")).to_contain_text(["first", "second"])
    expect(page.locator("#replay")).to_contain_text("2 still pass")
    page.goto(f"{shop.url}/assistants/first")
    page.get_by_label("Toolset").select_option("shop")
    press(page, "Try on 1 case")
    press(page, "Start")
    expect(page.locator("#replay")).to_contain_text("1 still passes")
    for key in ("first", "second"):
        admin.delete(f"/api/cases/{key}")


def test_shops_cases_pass_from_their_file_and_fail_without_the_refund(shop, tmp_path):
    status, printed = command(shop, "eval", "--as", "admin", "--file", CASES)
    assert status == 0, printed
    lacking = tmp_path / "envoy.toml"
    lacking.write_text(CASES.read_text().replace('toolset = "shop"', 'toolset = "shop-orders"'))
    # Once through the installed program, which is slower to start.
    program = Path(sys.executable).with_name("envoy-flask")
    line = [program, "eval", "--as", "admin", "--file", lacking]
    failing = subprocess.run(line, env=shop.env, capture_output=True, text=True, check=False)
    assert failing.returncode == 1
    assert "shop_refund, which is not among the tools offered" in failing.stdout


def test_providers_failure_is_no_verdict_and_a_replay_can_be_stopped(make_server, provider, page):
    server = make_server(env={"ENVOY_PLUGINS": "shop"})
    server.add_user("admin", "admin")
    admin = server.api("admin")
    put(admin, "assistants/desk", name="Desk")
    put(admin, "cases/hello", assistant="desk", messages=["Hello"], expect={"says": ["Hi"]})
    provider.script(*[Reply(status=400, error="No such model")] * 3)
    sign_in(page, server, "admin", "/assistants/desk")
    press(page, "Try on 1 case")
    page.get_by_role("button", name="Start", exact=True).dblclick()
    expect(page.locator("#replay")).to_contain_text("1 not judged")
    expect(page.locator("#replay .notice").first).to_contain_text("The provider failed")
    with server.store.read() as session:
        assert session.scalar(select(func.count(Replay.id))) == 1

    provider.script(*[Reply("Hi", pause_after=0) for _ in range(6)])
    page.get_by_label("Description").fill("Not saved yet")
    press(page, "Try on 1 case")
    press(page, "Start")
    press(page, "Stop")
    expect(page.locator("#replay")).to_contain_text("Stopped after")
    expect(page.get_by_label("Description")).to_have_value("Not saved yet")
