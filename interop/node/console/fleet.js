// A fleet on Git, in which `catalog` is rolling out, `orders` is held back, and `gateway` has had a change to take back.

import assert from "node:assert/strict";
import { api, browser, check, confirm, open, press, rowOf, see, signedIn } from "./support.js";

const page = await signedIn();
const dialog = page.getByRole("dialog");

await check("the overview shows what is held back, stuck and rolling out", async () => {
  await see(page, "Something needs attention");
  await see(page.getByRole("alert").filter({ hasText: "held back" }), "orders.yml:1");
  await see(rowOf(page, "billing"), "stuck");
  await see(rowOf(page, "catalog"), "1 applied");
  await see(rowOf(page, "catalog"), "2 applied");
});

await check("an application shows each value's origin and what it overrides", async () => {
  await open(page, "application?name=catalog&profiles=prod");
  assert.deepEqual(
    await rowOf(page, /^timeout/)
      .locator("td")
      .allTextContents(),
    ["timeout", "2s", "catalog-prod.yml:1", "30sapplication.yml:2"],
  );
});

await check("a secret is masked, takes a right to reveal, and leaves an entry in the audit trail", async () => {
  await see(rowOf(page, "db.password"), "••••");
  assert(!(await page.content()).includes("s3cret"));
  await press(page, "Reveal");
  await see(page, "s3cret");
  await open(page, "audit");
  await see(rowOf(page, "secret.reveal"), "db.password");
  const reader = await signedIn(
    "reader",
    (await api("POST", "users", { name: "reader", grants: ["read app=catalog"] })).password,
  );
  assert.deepEqual(await reader.locator("tbody strong").allTextContents(), ["catalog"]);
  await open(reader, "application?name=catalog&profiles=prod");
  await see(rowOf(reader, "db.password"), "••••");
  assert.equal(await reader.getByRole("button", { name: "Reveal" }).count(), 0);
});

await check("two profiles are compared, and so are two versions", async () => {
  await open(page, "application?name=catalog&tab=compare&other=prod");
  assert.deepEqual(
    await rowOf(page, /^timeout/)
      .locator("td")
      .allInnerTexts()
      .then((all) => all.map((it) => it.trim())),
    ["timeout", "30s", "2s"],
  );
  await open(page, "application?name=catalog&tab=history");
  await rowOf(page, "not released").getByRole("link", { name: "Compare" }).first().click();
  await see(rowOf(page, /^workers/), "12");
  assert.equal(await page.locator("tbody tr").count(), 1);
});

await check("a rollout is paused, resumed, promoted and aborted, and its timeline follows", async () => {
  await open(page, "rollouts");
  await page.getByRole("link", { name: "catalog", exact: true }).click();
  const timeline = page.getByRole("region", { name: "Timeline" });
  await see(page, "awaits approval");
  await press(page, "Pause");
  await see(timeline, "Paused");
  await press(page, "Resume");
  await see(timeline, "Resumed");
  await press(page, "Promote");
  await confirm(page, "Promote");
  await rowOf(page, "canary").nth(1).waitFor();
  await press(page, "Abort");
  await confirm(page, "Abort");
  await see(timeline, "Taken back");
  await open(page, "");
  await see(page.getByRole("alert").filter({ hasText: "catalog" }), "is blocked");
  const { blocked } = (await api("GET", "rollout?name=catalog&label=main")).rollout;
  await rowOf(page, "catalog")
    .filter({ hasNotText: blocked.version.slice(0, 8), hasText: "3 of 3" })
    .waitFor();
});

await check("an application is rolled back from its history, and its instances follow", async () => {
  await open(page, "application?name=gateway&tab=history");
  const earlier = page.locator("tbody tr").nth(-2);
  const version = await earlier.locator("code").innerText();
  await press(earlier, "Roll back");
  assert.match(await rowOf(dialog, /^workers/).innerText(), /6\s+2/);
  await confirm(page, "Roll back");
  await see(page.locator(".legend"), `2 applied ${version}`);
});

await check("a registered instance gets a weight, and is disabled", async () => {
  await open(page, "services");
  await page.getByRole("link", { name: "catalog", exact: true }).click();
  await press(page, "Weight");
  await dialog.getByLabel("Weight").fill("2.5");
  await confirm(page, "Save");
  await see(page, "2.5");
  await press(page, "Disable");
  await see(page, /^disabled$/);
  const [{ weight, enabled }] = (await api("GET", "services/public/DEFAULT_GROUP/catalog")).instances;
  assert.deepEqual([weight, enabled], [2.5, false]);
});

await check("a key is found in the source, and leads to its application and profile", async () => {
  await open(page, "search?q=db.pass");
  await page.getByRole("link", { name: "catalog-prod.yml:3", exact: true }).click();
  await see(rowOf(page, "db.password"), "••••");
});

await check("a page that can no longer be loaded says so", async () => {
  await open(page, "");
  await page.context().setOffline(true);
  await see(page, "no longer up to date");
  await page.context().setOffline(false);
  await page.getByText("no longer up to date").waitFor({ state: "detached" });
});

await check("the language and the colours can be chosen, and the choice is kept", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press(page, "Light / dark");
  await press(page, "中文");
  await page.getByRole("heading", { name: "总览" }).waitFor();
  assert.notEqual(await background(), light);
});

await browser.close();
