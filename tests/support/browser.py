"""Pages in Chromium that report what no page may do, and the checks that go with them."""

from functools import cache, wraps
from urllib.parse import urlsplit

from playwright.sync_api import Locator

from tests.support.programs import absent
from tests.support.servers import PASSWORD, ROOT
from tests.support.waiting import until

PHONE = {"width": 390, "height": 844}

_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  reportFault(`CSP violation: ${event.effectiveDirective} blocked ${event.blockedURI}`));
"""
# Playwright clicks only what the pointer can reach, so every click waits for its frame's modules.
_WAIT_FOR_MODULES = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { pointer-events: none !important }");
  // With JavaScript off this script still runs, but no listener does.
  addEventListener("test:start", () => document.adoptedStyleSheets.push(sheet));
  if (document.readyState === "loading") dispatchEvent(new Event("test:start"));
  addEventListener("DOMContentLoaded", () => (sheet.disabled = true));
}"""
_RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]


def make_presses_wait_for_loads(patch):
    """A click or key that leads to a page returns once that has its styles and scripts.

    Playwright's own return when the page begins to arrive. Its `dblclick` and `page.keyboard` do
    not wait at all, nor does anything in a frame: follow those with an `expect`.
    """

    def waiting(press):
        @wraps(press)
        def press_and_wait(locator, *arguments, **options):
            press(locator, *arguments, **options)
            locator.page.wait_for_load_state()

        return press_and_wait

    for name in ("click", "press"):
        patch.setattr(Locator, name, waiting(getattr(Locator, name)))


def until_heard(page, condition):
    """As `until`, for what a page's routes and listeners bring about. A sleep would starve them."""
    return until(lambda: page.wait_for_timeout(0) or condition())


def watched_page(context, faults):
    """A page that adds script errors, CSP violations and requests to other sites to `faults`."""

    def note_request(request):
        address = urlsplit(request.url)
        if address.scheme not in ("http", "https"):
            return
        if address.hostname != "127.0.0.1":
            faults.append(f"A request tried to leave the machine: {request.url}")
        elif request.is_navigation_request():
            return
        elif address.netloc != urlsplit(request.frame.page.url).netloc:
            faults.append(f"A request left the server: {request.url}")

    context.set_default_timeout(30_000)
    context.expose_function("reportFault", lambda fault: faults.append(fault))
    context.add_init_script(_REPORT_VIOLATIONS)
    context.add_init_script(_WAIT_FOR_MODULES)
    context.on("weberror", lambda event: faults.append(f"Script error: {event.error}"))
    context.on("request", note_request)
    return context.new_page()


def sign_in(page, server, name, path="/"):
    """Through the standalone app's form, ending on `path`."""
    page.goto(f"{server.url}/sign-in?next={urlsplit(server.url).path}{path}")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(lambda url: "/sign-in" not in url)
    return page


def assert_accessible(page):
    found = accessibility_faults(page)
    assert not found, f"{page.url} is not accessible:\n" + "\n".join(found)


def accessibility_faults(page):
    """What axe-core finds against WCAG 2.2 AA and its own best practices."""
    page.wait_for_load_state()
    for frame in page.frames:
        _start_axe(frame)
    options = {
        "runOnly": _RULES,
        "resultTypes": ["violations"],
        "preload": False,
        "selectors": False,
    }
    violations = page.evaluate("async (o) => (await axe.run(o)).violations", options)
    return [
        f"{violation['id']}: {node['html'][:200]}\n{node['failureSummary']}"
        for violation in violations
        for node in violation["nodes"]
    ]


def _start_axe(frame):
    if frame.evaluate("!window.axe && window.startAxe?.(), 'axe' in window"):
        return
    # What the debugger evaluates is outside the CSP, which stays on for the page itself.
    script = f"window.startAxe = function () {{ {_axe_source()} }}"
    frame.evaluate(f"() => {{ {script}; startAxe() }}")
    # Later pages get it from Chromium, already compiled.
    frame.page.add_init_script(script)


@cache
def _axe_source():
    # Looked for as Node does: here, then in each folder above.
    for folder in (ROOT, *ROOT.parents):
        if (path := folder / "node_modules" / "axe-core" / "axe.min.js").exists():
            return path.read_text()
    return absent("axe-core is not installed. With npm on the PATH, run: make axe")
