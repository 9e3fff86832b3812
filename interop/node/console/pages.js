// Opens every page, wide and narrow. With SCREENSHOTS set to a folder, it also saves a picture of each.

import assert from "node:assert/strict";
import { browser, check, extra, open, password, signedIn, visit } from "./support.js";

const [state] = extra;
const APPLICATION = "application?name=catalog&profiles=prod";
const PAGES = Object.entries({
  overview: "",
  ...Object.fromEntries(
    "applications instances rollouts services configs namespaces sources cluster users audit tokens"
      .split(" ")
      .map((it) => [it, it]),
  ),
  ...Object.fromEntries(
    ["values", "instances", "compare", "history"].map((tab) => [
      `application-${tab}`,
      `${APPLICATION}&tab=${tab}&other=default`,
    ]),
  ),
  search: "search?q=workers",
  editor: "config?data_id=pay.yml",
  history: "config?data_id=pay.yml&tab=history",
  ...(state === "full" && {
    rollout: "rollout?name=catalog",
    service: "service?namespace=public&group=DEFAULT_GROUP&name=catalog",
  }),
});

/** @type {[string, import("playwright-core").BrowserContextOptions, string][]} */
const LOOKS = [
  ["wide", {}, "Overview"],
  ["narrow", { viewport: { width: 375, height: 700 }, isMobile: true, locale: "zh-CN", colorScheme: "dark" }, "总览"],
];

for (const [look, options, title] of LOOKS) {
  await check(`every page, ${state} and ${look}, loads, fits the screen and labels its controls`, async () => {
    /** @type {(page: import("./support.js").Page, name: string) => Promise<void>} */
    const inspect = async (page, name) => {
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${state}-${look}-${name}.png`, fullPage: true });
      const seen = await page.evaluate(() => ({
        width: document.documentElement.scrollWidth,
        hasFailed: /This page cannot be shown|无法显示此页面|undefined|NaN|\[object/.test(document.body.innerText),
        unlabelled: document.querySelectorAll(":is(input, select, textarea):not([aria-label], label *)").length,
      }));
      assert.deepEqual(
        seen,
        { width: page.viewportSize()?.width, hasFailed: false, unlabelled: 0 },
        `${name}: ${JSON.stringify(seen)}`,
      );
    };
    const entrance = await visit(options);
    await entrance.getByRole("heading").waitFor();
    await inspect(entrance, "sign-in");
    const page = await signedIn("admin", password, options);
    assert.equal(await page.locator("h1").innerText(), title);
    for (const [name, address] of PAGES) {
      await open(page, address);
      await inspect(page, name);
    }
    await open(page, "config?data_id=pay.yml");
    await page.locator("textarea").fill("pay:\n  retries: 4\n");
    await page.locator("main .primary").click();
    await page.getByRole("dialog").waitFor();
    await inspect(page, "preview");
  });
}

await browser.close();
