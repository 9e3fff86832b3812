// Sign-in through `provider.js`, which a browser takes for another site.

import assert from "node:assert/strict";
import { api, browser, check, press, see, url, visit } from "./support.js";

/**
 * Goes as far as the provider's question for consent.
 * @param {string} name
 */
async function begin(name) {
  const page = await visit();
  await page.getByRole("link", { name: "Continue with Example ID" }).click();
  await page.locator("input[name=login]").fill(name);
  await page.locator("input[name=password]").fill("any");
  await press(page, "Sign-in");
  await page.getByRole("button", { name: "Continue" }).waitFor();
  return page;
}

await api("PATCH", "roles/operators", { grant: ["read,write namespace=public"] });

await check("a member of a mapped group comes back signed in, with the group's role", async () => {
  const page = await begin("operator");
  await press(page, "Continue");
  await see(page.locator("footer"), "operator");
  assert.deepEqual((await (await page.request.get(`${url}api/v1/session`)).json()).rights, ["read", "write"]);
  assert.deepEqual(await api("GET", "users/operator"), {
    name: "operator",
    provider: "oidc",
    roles: ["operators"],
    grants: [],
  });
});

await check("somebody with no mapped group is turned away, and so is a namesake of a local user", async () => {
  for (const name of ["visitor", "admin"]) {
    const page = await begin(name);
    await press(page, "Continue");
    await see(page, "Your account has no access here");
  }
  assert.equal((await api("GET", "users")).total, 2);
  assert.equal((await api("GET", "users/admin")).provider, null);
});

await check("an answer counts only in the browser that asked", async () => {
  const page = await begin("operator");
  await page.context().addCookies([{ name: "confluo-sign-in", value: "another-attempt", url }]);
  await press(page, "Continue");
  await see(page, "did not confirm who you are");
});

await browser.close();
