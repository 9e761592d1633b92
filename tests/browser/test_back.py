"""The main jobs on the order desk in Chromium and Firefox, with Back between their steps."""

BOX = "panel [data-composer] [name=text]"
ORDER = "main a[href='/orders/1042']"


def sign_in(tab, orderdesk, name):
    tab.type(".sign-in [name=name]", name)
    tab.evaluate(f"void (document.querySelector('[name=password]').value = {orderdesk.password!r})")
    tab.click(".sign-in button")
    tab.see("header span", name)


def say(tab, box, text):
    tab.type(box, text)
    tab.click(box.replace("[name=text]", ".send"))


def test_back_shows_a_refund_and_keeps_the_panels_chat_and_draft(orderdesk, tab):
    tab.goto(orderdesk.url)
    sign_in(tab, orderdesk, "north-agent")
    tab.click(ORDER)
    tab.see("h1", "Order 1042")
    tab.click("shell .launcher")
    say(tab, BOX, "Refund $90")
    tab.click("panel .call button[value=approve]")
    tab.see("panel .call-status", "ok")
    tab.see("#refunded", "$90.00")
    tab.see("panel .chat[data-state=idle]")
    tab.type(BOX, "half")

    tab.go(-1)
    tab.see("h1", "Orders of North")
    tab.see("tr:has(a[href='/orders/1042']) .status", "partly refunded")
    tab.see("panel .call-status", "ok")
    tab.see(BOX, "half")


def test_edit_message_leaves_back_to_the_host(orderdesk, tab):
    tab.goto(orderdesk.url)
    sign_in(tab, orderdesk, "north-agent")
    tab.click(ORDER)
    tab.see("h1", "Order 1042")
    tab.click("shell .launcher")
    say(tab, BOX, "Hello")
    tab.see("panel .chat[data-state=idle]")
    tab.click("panel a[href$='edit=1']")
    tab.type("panel .narrow textarea", " again")
    tab.click("panel .narrow button.primary")
    tab.see("panel .bubble", "Hello again")
    tab.go(-1)
    tab.see("h1", "Orders of North")


def test_back_never_shows_the_page_of_someone_who_signed_out(orderdesk, tab):
    tab.goto(orderdesk.url)
    sign_in(tab, orderdesk, "north-agent")
    tab.click("shell .launcher")
    tab.type(BOX, "private")
    tab.evaluate("window.isTheSamePage = true")
    tab.goto(f"{orderdesk.url}/static/desk.css")
    tab.go(-1)
    tab.see(BOX, "private")
    assert tab.evaluate("window.isTheSamePage"), "The back-forward cache is off."

    tab.click("shell [data-close]")
    tab.click("header form button")
    sign_in(tab, orderdesk, "south-agent")
    tab.go(-2)
    tab.wait("performance.getEntriesByType('navigation')[0].redirectCount === 0")
    assert tab.see("h1")["text"] == "Orders of South"
    tab.click("shell .launcher")
    tab.see(BOX, "")


def test_envoys_own_page_chats_and_gives_no_draft_to_the_next_person(orderdesk, tab):
    box = "[data-composer] [name=text]"
    tab.goto(orderdesk.url)
    sign_in(tab, orderdesk, "north-agent")
    tab.goto(home := tab.evaluate("document.querySelector('header a:not(.brand)').href"))
    tab.type(box, "private")
    tab.goto(orderdesk.url)
    tab.click("header form button")
    sign_in(tab, orderdesk, "south-agent")
    tab.go(-3)
    tab.wait(f"location.href === {home!r}")
    tab.see(box, "")
    say(tab, box, "Hello")
    tab.see(".bubble", "Hello")
    tab.see(".chat[data-state=idle]")
