// An operator's day with the store. Three instances of the library run `catalog`, and a Nacos listener reads `pay.properties`.

import assert from "node:assert/strict";
import {
  api,
  browser,
  check,
  confirm,
  open,
  password,
  press,
  rowOf,
  see,
  signedIn,
  submitPassword,
  url,
  visit,
} from "./support.js";

const CATALOG = "config?data_id=catalog.yml";
const MARKUP = `<img src=x onerror="alert(1)"><b id=injected>bold</b>`;

const stored = (name = "catalog.yml") => api("GET", `configs/public/DEFAULT_GROUP/${name}`);
/** @type {(data_id: string, content: string) => Promise<unknown>} */
const put = (data_id, content) => api("POST", "commits", { put: [{ data_id, content }] });

const page = await visit();
const [editor, dialog] = [page.getByRole("textbox", { name: "Content" }), page.getByRole("dialog")];

/** Waits until the page shows that all three have applied what is stored now. */
async function allApply() {
  const version = `public@${(await stored()).revision}`;
  await rowOf(page.getByRole("main"), new RegExp(`applied.*${version}`))
    .nth(2)
    .waitFor();
}

await check("a wrong password is refused, and the right one opens the overview", async () => {
  await submitPassword(page, "admin", "wrong");
  await see(page.getByRole("alert"), "is wrong");
  await page.getByLabel("Password").fill(password);
  await press(page, "Sign in");
  await see(page, "Everything is running what it should");
  await see(rowOf(page, "catalog"), "3 applied");
  assert.equal(await page.evaluate(() => document.cookie), "");
});

await check("the editor colours, and marks a syntax error and a breach of the schema as one types", async () => {
  await page.getByRole("link", { name: "Configurations" }).click();
  await page.getByRole("link", { name: "catalog.yml" }).click();
  await see(page.locator(".editor .key"), "workers");
  await editor.fill("workers: 8\nregion: a: b\n");
  await see(page.locator(".editor .faulty"), "region");
  await editor.fill("region: eu\nworkers: 0\n");
  await see(page.locator(".editor .faulty"), "workers");
  await see(page.getByRole("alert"), "schema of catalog");
});

await check("a change is previewed with its diff and its instances, published, and seen to arrive", async () => {
  await editor.fill("workers: 12\n");
  await see(page, "No errors.");
  await press(page, "Preview");
  await see(dialog.locator("del"), "workers: 8");
  await see(dialog.locator("ins"), "workers: 12");
  assert.deepEqual(await dialog.locator("tbody strong").allTextContents(), ["A", "B", "C"]);
  assert.equal((await stored()).formal.content, "workers: 8\n");
  await confirm(page, "Publish");
  assert.equal((await stored()).formal.content, "workers: 12\n");
  await allApply();
});

await check("a change by somebody else is shown, and not overwritten", async () => {
  await editor.fill("workers: 13\n");
  await press(page, "Preview");
  await see(dialog.locator("ins"), "workers: 13");
  await put("catalog.yml", "workers: 20\n");
  await confirm(page, "Publish");
  await see(dialog, "Somebody else has changed it");
  await see(dialog.locator("ins"), "workers: 20");
  assert.equal((await stored()).formal.content, "workers: 20\n");
  await confirm(page, "Compare mine with theirs");
  await see(dialog.locator("del"), "workers: 20");
  await confirm(page, "Publish");
  assert.equal((await stored()).formal.content, "workers: 13\n");
});

await check("the history rolls back, and the instances follow", async () => {
  await page.getByRole("link", { name: "History" }).click();
  await press(rowOf(page, "created"), "Roll back");
  await see(dialog.locator("ins"), "workers: 8");
  await confirm(page, "Publish");
  assert.equal((await stored()).formal.content, "workers: 8\n");
  await allApply();
});

await check("a gray release lists only its audience, and can be given to all", async () => {
  await open(page, "config?data_id=pay.properties");
  await editor.fill("limit=2\n");
  await page.getByLabel("Release to").selectOption("beta");
  await page.getByLabel("Addresses or tag").fill("192.0.2.1");
  await press(page, "Preview");
  await see(dialog, "No known instance reads it.");
  await confirm(page, "Cancel");
  await page.getByLabel("Addresses or tag").fill("127.0.0.1");
  await press(page, "Preview");
  await see(dialog, "1 of 1 instances");
  await confirm(page, "Publish");
  const gray = await stored("pay.properties");
  assert.deepEqual([gray.formal.content, gray.grays[0].content], ["limit=1\n", "limit=2\n"]);
  await press(page, "Give to all");
  await confirm(page, "Publish");
  const formal = await stored("pay.properties");
  assert.deepEqual([formal.formal.content, formal.grays], ["limit=2\n", []]);
});

await check("an export is imported into a new namespace, after a rehearsal", async () => {
  await open(page, "configs?data_id=pay");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
  await open(page, "namespaces");
  await press(page, "New namespace");
  await dialog.getByLabel("Id").fill("dev");
  await dialog.getByLabel("Name").fill("Development");
  await confirm(page, "Save");
  await page.getByRole("link", { name: "dev" }).click();
  await press(page, "Import");
  await dialog.locator("input[type=file]").setInputFiles(await download.path());
  await confirm(page, "Preview");
  await see(dialog, "New: 1.");
  assert.equal((await api("GET", "configs?namespace=dev")).total, 0);
  await confirm(page, "Import");
  await see(page, "pay.properties");
});

await check("a read-only user is offered no way to write, and is refused one that is forced", async () => {
  await open(page, "users");
  await press(page, "New user");
  await dialog.getByLabel("User name").fill("reader");
  await dialog.getByLabel("Grants").fill("read");
  await confirm(page, "Save");
  const reader = await signedIn("reader", await dialog.locator("pre").innerText());
  await confirm(page, "Close");
  await open(reader, CATALOG);
  assert.equal(await reader.getByRole("textbox", { name: "Content" }).isEditable(), false);
  await open(reader, `${CATALOG}&tab=history`);
  assert.deepEqual(
    new Set(await reader.getByRole("main").getByRole("button").allTextContents()),
    new Set(["Differences"]),
  );
  const { csrf } = await (await reader.request.get(`${url}api/v1/session`)).json();
  const data = { put: [{ data_id: "catalog.yml", content: "workers: 1" }] };
  const forced = await reader.request.post(`${url}api/v1/commits`, { data, headers: { "x-csrf-token": csrf } });
  assert.match((await forced.json()).message, /reader may not write/);
  await open(reader, "users");
  await see(reader, "not an administrator");
});

await check("markup in a name or a value is shown as text", async () => {
  await put("catalog-markup.properties", `${MARKUP.replaceAll(/[ =]/g, "\\$&")}=${MARKUP}\n`);
  await api("PUT", "namespaces/dev", { name: "Development", description: MARKUP });
  const addresses = [
    "application?name=catalog&profiles=markup",
    "config?data_id=catalog-markup.properties",
    "search?q=injected",
    "namespaces",
  ];
  // An instance has named itself so.
  for (const address of [...addresses, "instances", `application?name=${encodeURIComponent(MARKUP)}`]) {
    await open(page, address);
    await see(page.getByRole("main"), MARKUP);
    assert.equal(await page.locator("#injected, main img").count(), 0, address);
  }
});

await check("the browser itself refuses to parse text as markup", async () => {
  const other = await (await browser.newContext()).newPage();
  await other.goto(url);
  await assert.rejects(
    other.evaluate(() => (document.body.innerHTML = "<b>bold</b>")),
    /TrustedHTML/,
  );
});

await check("long lists come in pages, and the key / leads to the search", async () => {
  await api("POST", "commits", {
    put: Array.from({ length: 120 }, (_, n) => ({ data_id: `bulk${100 + n}.yml`, content: `pool: {size${n}: 1}` })),
  });
  await open(page, "configs?data_id=bulk");
  await page.getByRole("link", { name: "Next" }).click();
  await see(page, "51–100 of 120");
  await page.keyboard.press("/");
  await page.keyboard.type("POOL.size77");
  await page.keyboard.press("Enter");
  await see(rowOf(page, "pool.size77"), "bulk177.yml:1");
});

await check("a token made here works until it is revoked here", async () => {
  await open(page, "tokens");
  await press(page, "New token");
  await dialog.getByLabel("Name").fill("deploy");
  await confirm(page, "Create");
  const headers = { authorization: `Bearer ${await dialog.locator("pre").innerText()}` };
  const status = async (/** @type {string} */ path) => (await fetch(`${url}api/v1/${path}`, { headers })).status;
  assert.deepEqual([await status("configs"), await status("users")], [200, 403]);
  await confirm(page, "Close");
  await press(page, "Revoke");
  await confirm(page, "Revoke");
  assert.equal(await status("configs"), 401);
});

await check("a draft outlasts the end of a session, and signing out ends one", async () => {
  await open(page, CATALOG);
  await editor.fill("workers: 99\n");
  await page.context().clearCookies();
  await submitPassword(page, "admin", password);
  await see(page, "unpublished draft");
  assert.equal(await editor.inputValue(), "workers: 99\n");
  await press(page, "Sign out");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});

await browser.close();
