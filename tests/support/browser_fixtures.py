"""One Chromium for the whole run, and fresh pages in it."""

import asyncio

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import make_presses_wait_for_loads, watched_page
from tests.support.programs import need

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Nothing but the tests' servers can be reached. A route would turn the browser's cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
THRIFTY = [
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2,CDPScreenshotNewSurface",
    # No page lives long enough to repay an optimising compiler.
    "--js-flags=--no-opt --no-maglev --no-flush-bytecode --min-semi-space-size=32",
]
_DISABLED_FEATURES = [
    # A new frame and compositor for each page, and a process in reserve for each context.
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    # Playwright relies on these being off, and this list replaces its own.
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsUpgrades",
    "PaintHolding",
    "ThirdPartyStoragePartitioning",
]


def chromium_path():
    # The headless shell is the same engine, and opens a page in a fraction of the time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return need(*names, how="Install it: apt-get install chromium-headless-shell")


@pytest.fixture(scope="session")
def _chromium():
    path = chromium_path()
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright, pytest.MonkeyPatch.context() as patch:
        make_presses_wait_for_loads(patch)
        args = [*QUIET, *THRIFTY, f"--disable-features={','.join(_DISABLED_FEATURES)}"]
        chromium = playwright.chromium.launch(executable_path=path, args=args)
        loop = asyncio.get_running_loop()
        yield chromium, loop
        asyncio._set_running_loop(loop)
        chromium.close()


@pytest.fixture
def browser(_chromium):
    # Playwright leaves its event loop marked as running, which would break other tests' own.
    chromium, loop = _chromium
    asyncio._set_running_loop(loop)
    yield chromium
    asyncio._set_running_loop(None)


@pytest.fixture
def new_page(browser):
    """Makes a page with cookies of its own; takes the options of Playwright's `new_context`.

    The test fails on a script error, a CSP violation or a request that leaves the server.
    """
    contexts, faults = [], []

    def make(**options):
        contexts.append(browser.new_context(**{"reduced_motion": "reduce"} | options))
        return watched_page(contexts[-1], faults)

    yield make
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
