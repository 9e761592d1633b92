import json
import random

from playwright.sync_api import expect

from envoy_flask.live import snapshot
from envoy_flask.live.markdown import MarkdownStream
from tests.live.test_markdown import FRAGMENTS, chunks
from tests.support.chat_page import expect_state, say, shown
from tests.support.provider_server import Reply
from tests.support.waiting import until

REPLAY = """async ([module, replies]) => {
  const transcript = new (await import(module)).Transcript(document.querySelector(".chat"));
  const body = Object.assign(document.createElement("div"), { id: "replay" });
  const fresh = document.body.appendChild(body).cloneNode();
  for (const frames of JSON.parse(replies)) {
    body.replaceChildren();
    for (const [patch, html] of frames) {
      transcript.patch("replay", patch);
      fresh.innerHTML = html;
      if (!body.isEqualNode(fresh)) return [patch, body.innerHTML, html];
    }
  }
}"""


def open_chat(visit, site, **options):
    return visit(site, f"/chats/{site.api().new_chat()}", **options)


def test_patches_always_leave_the_page_equal_to_a_fresh_render(visit, site):
    rng, replies = random.Random(1), []
    for _ in range(150):
        stream, text = MarkdownStream(), "".join(rng.choices(FRAGMENTS, k=40))
        frames = [(stream.feed(chunk), stream.html) for chunk in chunks(text, rng, 9)]
        replies.append([*frames, (stream.feed("", final=True), stream.html)])
    page = open_chat(visit, site)
    main = page.locator("script[src$='/chat/main.js']").get_attribute("src")
    module = main.replace("main.js", "transcript.js")
    assert page.evaluate(REPLAY, [module, json.dumps(replies)]) is None


def test_a_stream_keeps_the_selection_and_shows_the_same_in_a_second_tab(visit, site, provider):
    silent = Reply("Later.", pause_after=0)
    pieces = ["First part.\n\n- one\n- two", " more\n\n```py\npass\n```"]
    reply = Reply(pieces, reasoning="Thinking it over", pause_after=1)
    provider.script(reply, silent)
    page = open_chat(visit, site)
    say(page, "Go")
    expect(page.locator(".reply li")).to_have_count(2)
    expect(page.get_by_text("working…")).to_be_hidden()
    assert shown(visit(site, page.url.partition(site.rt.url_prefix)[2])) == shown(page)

    page.get_by_text("Reasoning").click()
    page.locator(".reply p").first.select_text()
    reply.resume()
    expect_state(page, "idle")
    assert page.evaluate("getSelection().toString()").strip() == "First part."
    expect(page.get_by_text("Thinking it over")).to_be_visible()
    expect(page.locator("[data-announcer] p")).to_have_count(1)

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".code").get_by_role("button", name="Copy").click()
    expect(page.locator(".code button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "pass\n"

    say(page, "Again")
    expect(page.get_by_text("working…")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".messages").get_by_text("Stopped.")).to_be_visible()
    expect(page.get_by_role("button", name="Send")).to_be_visible()


def test_page_follows_the_stream_unless_the_reader_has_scrolled_up(visit, site, provider):
    reply = Reply(["line\n\n" * 60, "more\n\n" * 60], pause_after=1)
    provider.script(reply)
    page = open_chat(visit, site)
    say(page, "Go")
    expect(page.locator(".reply p").nth(59)).to_be_in_viewport()
    page.locator(".transcript").evaluate("element => element.scrollTop = 0")
    expect(page.get_by_label("Scroll to the end")).to_be_visible()
    reply.resume()
    expect_state(page, "idle")
    expect(page.locator(".bubble")).to_be_in_viewport()
    page.get_by_label("Scroll to the end").click()
    expect(page.locator(".reply p").last).to_be_in_viewport()


def test_page_catches_up_when_its_socket_comes_back_after_the_end(visit, site, provider):
    reply = Reply(["Half", " and the rest."], pause_after=1)
    provider.script(reply)
    page = open_chat(visit, site)
    say(page, "Go")
    expect(page.locator(".reply")).to_have_text("Half")

    page.context.set_offline(True)
    site.rt.hub._ask(site.rt.hub._close_channels)
    expect(page.get_by_text("The connection was lost")).to_be_visible()
    reply.resume()
    site.api().wait(page.url.rpartition("/")[2])
    page.context.set_offline(False)
    expect(page.locator(".reply")).to_have_text("Half and the rest.")
    expect(page.get_by_text("The connection was lost")).to_be_hidden()


def test_page_polls_when_it_is_refused_a_socket(visit, make_site, provider):
    site = make_site(config={"ENVOY_MAX_SOCKETS": 0})
    provider.script(Reply("By polling."))
    page = open_chat(visit, site)
    say(page, "Go")
    expect(page.locator(".reply")).to_have_text("By polling.")
    assert site.rt.hub.socket_count == 0


def test_hidden_tab_gives_its_socket_back_and_catches_up_when_shown(visit, site):
    set_hidden = """(value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page = open_chat(visit, site, before=lambda page: page.clock.install())
    until(lambda: site.rt.hub.socket_count == 1)
    page.evaluate(set_hidden, True)
    page.clock.fast_forward(6000)
    until(lambda: site.rt.hub.socket_count == 0)
    site.api().send(page.url.rpartition("/")[2])
    page.evaluate(set_hidden, False)
    expect(page.locator(".reply")).to_have_text("OK.")

    site.rt.bus.delayed = True
    expect(page.get_by_text("Updates and work are delayed")).to_be_visible()


def test_earlier_messages_load_on_request(visit, site, monkeypatch):
    monkeypatch.setattr(snapshot, "PAGE_SIZE", 2)
    api = site.api()
    chat_id = api.ask("one")["id"]
    api.send(chat_id, "two")
    api.wait(chat_id)
    page = visit(site, f"/chats/{chat_id}")
    expect(page.locator(".bubble")).to_have_text(["two"])
    page.get_by_text("Show earlier messages").click()
    expect(page.locator(".bubble")).to_have_text(["one", "two"])
    expect(page.get_by_text("Show earlier messages")).to_be_hidden()
