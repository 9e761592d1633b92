"""A tab in Chromium or Firefox with the back-forward cache on, which Playwright cannot drive."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import until

# A selector that starts with "panel " looks in the panel's frame, and "shell " around it.
_FIND = """(selector) => {
  const shell = document.querySelector("envoy-panel")?.shadowRoot;
  const frame = shell?.querySelector("iframe");
  const [, place, rest] = selector.match(/^(panel |shell )?(.*)$/);
  const isFramed = place === "panel ";
  const root = isFramed ? frame?.contentDocument : place ? shell : document;
  const found = [...(root?.querySelectorAll(rest) ?? [])].at(-1);
  const isShown = (element) => element.checkVisibility({ opacityProperty: true });
  if (found?.ownerDocument.readyState !== "complete" || !found.checkVisibility()) return null;
  if (!isShown(isFramed ? frame : document.body)) return null;
  found.scrollIntoView({ block: "nearest", behavior: "instant" });
  const box = found.getBoundingClientRect();
  const origin = isFramed ? frame.getBoundingClientRect() : { x: 0, y: 0 };
  return {
    text: found.matches("input, textarea") ? found.value : found.textContent.trim(),
    at: [origin.x + box.x + box.width / 2, origin.y + box.y + box.height / 2].map(Math.round),
  };
}"""


class BrowserError(Exception):
    pass


@contextmanager
def launched(node, options):
    """Gives a function that sends a command to tabs.mjs. `options` are for Puppeteer's `launch`."""
    command = [node, Path(__file__).with_suffix(".mjs"), json.dumps(options)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as driver:

        def send(*words):
            print(json.dumps(words), file=driver.stdin, flush=True)
            line = driver.stdout.readline()
            assert line, "The browser's driver has ended. Its reason is in the captured stderr."
            answer = json.loads(line)
            if "error" in answer:
                raise BrowserError(answer["error"])
            return answer.get("value")

        yield send


class Tab:
    def __init__(self, send):
        self._send = send

    def goto(self, url):
        self._send("goto", url)

    def evaluate(self, script):
        return self._send("evaluate", script)

    def wait(self, script, holds=bool):
        """The first value of `script` that `holds`, whichever page is there by then."""
        last = None

        def look():
            nonlocal last
            try:
                last = self.evaluate(script)
            except BrowserError as error:  # Between two pages.
                last = error
                return False
            return holds(last)

        until(look, lambda: f"{script[-80:]}, which gave {last!r}", timeout=20)
        return last

    def see(self, selector, text=None):
        """Waits until the last match shows, with just this text if one is given."""
        return self.wait(
            f"({_FIND})({json.dumps(selector)})",
            lambda found: found and text in (None, found["text"]),
        )

    def click(self, selector):
        places = []

        def is_at_rest(found):
            places.append(found and found["at"])
            return found and places[-2:] == [found["at"]] * 2

        self._send("click", *self.wait(f"({_FIND})({json.dumps(selector)})", is_at_rest)["at"])

    def type(self, selector, text):
        self.click(selector)
        self._send("type", text)

    def go(self, steps):
        """Back or Forward. Puppeteer's own waits for a load, which a restored page never has."""
        self.evaluate(f"void setTimeout(() => history.go({steps}))")
