// What the browser suites share. `cargo xtask interop console` starts the servers and reads each check's line.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

export const [url, password, ...extra] = process.argv.slice(2);
const PATIENCE_MS = 30_000;

const executablePath =
  process.env.CHROMIUM ??
  process.env.PATH?.split(delimiter)
    .map((it) => join(it, "chromium"))
    .find(existsSync);
assert(executablePath, "install chromium, or set CHROMIUM to its path");
export const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
});

/** Script errors, breaches of the content security policy, dialogs and requests that leave this machine. */
const mishaps = /** @type {string[]} */ ([]);

/**
 * @param {string} name
 * @param {() => Promise<unknown>} body
 */
export async function check(name, body) {
  const error = await body()
    .then(() => assert.deepEqual(mishaps, []))
    .catch((error) => String(error?.stack ?? error));
  mishaps.length = 0;
  console.log(JSON.stringify({ name, error }));
}

/**
 * A browser of its own, on the console's first page.
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export async function visit(options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  page.on("pageerror", (error) => mishaps.push(error.message));
  page.on(
    "console",
    (it) => it.type() === "error" && !it.text().startsWith("Failed to load resource") && mishaps.push(it.text()),
  );
  page.on("request", (it) => !/^(blob:)?http:\/\/(127\.0\.0\.1|localhost):/.test(it.url()) && mishaps.push(it.url()));
  page.on("dialog", (it) => (it.type() !== "beforeunload" && mishaps.push(it.message()), it.accept()));
  await page.goto(url);
  return page;
}

/**
 * By keyboard alone, from where the page puts the focus.
 * @param {Page} page
 * @param {string} name
 * @param {string} secret
 */
export async function submitPassword(page, name, secret) {
  await page.locator("input[name=name]:focus").waitFor();
  await page.keyboard.type(name);
  await page.keyboard.press("Tab");
  await page.keyboard.insertText(secret);
  await page.keyboard.press("Enter");
}

/** @param {import("playwright-core").BrowserContextOptions} options */
export async function signedIn(name = "admin", secret = password, options = {}) {
  const page = await visit(options);
  await submitPassword(page, name, secret);
  await page.locator("main[aria-busy=false]").waitFor();
  return page;
}

/**
 * @param {Page} page
 * @param {string} address what follows `#/`
 * @returns {Promise<number>} the milliseconds until it was built
 */
export const open = (page, address) =>
  page.evaluate(
    async (hash) => {
      const [main, start] = [document.querySelector("main"), performance.now()];
      main?.removeAttribute("aria-busy");
      if (location.hash === hash) dispatchEvent(new Event("hashchange"));
      else location.hash = hash;
      while (main?.ariaBusy !== "false") {
        if (performance.now() - start > 30_000) throw new Error(`${hash} does not load`);
        await new Promise((done) => setTimeout(done, 2));
      }
      return performance.now() - start;
    },
    new URL(`#/${address}`, url).hash,
  );

/** @type {(within: Page | Locator, name: string) => Promise<void>} */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).first().click();

/** @type {(within: Page | Locator, text: string | RegExp) => Promise<void>} */
export const see = (within, text) => within.getByText(text).first().waitFor();

/** @type {(within: Page | Locator, text: string | RegExp) => Locator} */
export const rowOf = (within, text) => within.locator("tbody tr").filter({ hasText: text });

/**
 * Presses a button of the open dialog, and waits for that dialog to go.
 * @param {Page} page
 * @param {string} name
 */
export async function confirm(page, name) {
  const button = await page.getByRole("dialog").getByRole("button", { name, exact: true }).elementHandle();
  await button?.click();
  await button?.waitForElementState("hidden");
}

/**
 * The administrator's call, from outside any browser.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function api(method, path, body) {
  const headers = { authorization: `Basic ${btoa(`admin:${password}`)}`, "content-type": "application/json" };
  const response = await fetch(`${url}api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  assert(response.ok, `${method} ${path}: ${text}`);
  return JSON.parse(text || "null");
}
