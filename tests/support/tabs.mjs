// Drives one browser for tabs.py: a line of JSON in for each command, and one out for its answer.

import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

const browser = await puppeteer.launch(JSON.parse(process.argv[2]));
let page;
let faults;

const commands = {
  async open() {
    page = await (await browser.createBrowserContext()).newPage();
    faults = [];
    page.on("pageerror", (error) => faults.push(String(error)));
  },
  close: () => page.browserContext().close().then(() => faults),
  goto: (url) => page.goto(url).then(() => null),
  evaluate: (script) => page.evaluate(script),
  click: (x, y) => page.mouse.click(x, y),
  type: (text) => page.keyboard.type(text),
};

try {
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...values] = JSON.parse(line);
    const answer = await commands[name](...values).then(
      (value) => ({ value }),
      (error) => ({ error: String(error) }),
    );
    console.log(JSON.stringify(answer));
  }
} finally {
  await browser.close();
}
