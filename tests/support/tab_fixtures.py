"""`tab` runs a test in Chromium and in Firefox, each started once."""

import os

import pytest

from tests.support.browser_fixtures import QUIET, THRIFTY, chromium_path
from tests.support.programs import absent, need
from tests.support.servers import ROOT
from tests.support.tabs import Tab, launched

_FIREFOX_PREFERENCES = {
    # As people have them, whatever Puppeteer prefers: these decide how a page is restored.
    "fission.bfcacheInParent": True,
    "fission.webContentIsolationStrategy": 1,
    # Less to paint, and no processes in reserve.
    "layout.frame_rate": 20,
    "ui.caretBlinkTime": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    # No traffic but the test's, which needs no names.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
}


def _chromium():
    # The headless shell has the cache only on request, and no sandbox for root.
    args = [*QUIET, *THRIFTY, "--enable-bfcache", "--no-sandbox"]
    return {"executablePath": chromium_path(), "headless": "shell", "args": args}


def _firefox():
    path = need("firefox-esr", "firefox", how="Install it: apt-get install firefox-esr")
    return {
        "browser": "firefox",
        "executablePath": path,
        "extraPrefsFirefox": _FIREFOX_PREFERENCES,
        # Without this, a release build ignores `services.settings.server`.
        "env": {**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    }


@pytest.fixture(scope="module", params=[_chromium, _firefox], ids=["chromium", "firefox"])
def _driver(request):
    node = need("node", how="Install it: apt-get install npm")
    if not (ROOT / "node_modules" / "puppeteer-core").exists():
        absent("puppeteer-core is not installed. With npm on the PATH, run: make axe")
    options = {"defaultViewport": {"width": 1280, "height": 800}, "timeout": 90_000}
    with launched(node, options | request.param()) as send:
        yield send


@pytest.fixture
def tab(_driver):
    """A tab with cookies of its own. The test fails on a script error."""
    _driver("open")
    yield Tab(_driver)
    assert not _driver("close")
