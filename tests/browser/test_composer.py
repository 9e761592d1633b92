from playwright.sync_api import expect

from tests.support.chat_page import PNG, expect_state, say

GIVE_FILE = """(box, [type, name]) => {
  const data = new DataTransfer();
  data.items.add(new File(["some text"], name, { type: "text/plain" }));
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  box.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


def test_enter_sends_unless_it_makes_a_line_or_confirms_a_composition(visit, site):
    chat_id = site.api().new_chat()
    page = visit(site, f"/chats/{chat_id}")
    box = page.get_by_role("textbox", name="Message")
    for key in ("a", "Shift+Enter", "b", "Alt+Enter", "c"):
        box.press(key)
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    box.press("d")
    box.press("Enter")
    expect(page.locator(".reply")).to_have_text("OK.")
    expect(box).to_be_empty()
    assert site.api().chat(chat_id)["messages"][0]["text"] == "a\nb\ncd"


def test_enter_sends_before_the_pages_modules_have_run(visit, site):
    def hold_back(page):
        page.route("**/chat/main.js*", lambda route: route.fulfill(content_type="text/javascript"))

    page = visit(site, before=hold_back)
    say(page, "Early")
    expect(page.locator(".bubble")).to_have_text("Early")


def test_files_are_attached_by_button_paste_and_drop(visit, site):
    page = visit(site)
    box = page.get_by_role("textbox", name="Message")
    dot = {"name": "dot.png", "mimeType": "image/png", "buffer": PNG}
    page.get_by_label("Attach files").set_input_files(dot)
    for gift in (["paste", "pasted.txt"], ["drop", "dropped.txt"], ["drop", "unwanted.txt"]):
        box.evaluate(GIVE_FILE, gift)
    page.get_by_label("Remove unwanted.txt").click()
    say(page, "See these")
    expect_state(page, "idle")
    expect(page.locator(".from-user .file bdi")).to_have_text(["pasted.txt", "dropped.txt"])
    expect(page.get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)


def test_a_refused_message_loses_nothing(visit, make_site, provider):
    config = {"ENVOY_MAX_MESSAGE_CHARS": 5, "ENVOY_MODELS": "ollama:tiny"}
    page = visit(make_site(config=config | {"OLLAMA_BASE_URL": provider.url}))
    pdf = {"name": "a.pdf", "mimeType": "application/pdf", "buffer": b"%PDF-1.7"}
    page.get_by_label("Attach files").set_input_files(pdf)
    expect(page.get_by_role("alert")).to_contain_text("cannot read PDFs")
    say(page, "Too long by far")
    expect(page.get_by_role("alert")).to_contain_text("the limit is 5")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("Too long by far")
