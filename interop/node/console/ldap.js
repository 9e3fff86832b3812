// Sign-in with the password of an LDAP directory.

import assert from "node:assert/strict";
import { browser, check, extra, signedIn } from "./support.js";

await check(
  "a member of a mapped group signs in to the console, under the directory's spelling of the name",
  async () => {
    const page = await signedIn("OPERATOR", extra[0]);
    assert.equal(await page.locator("footer strong").innerText(), "operator");
  },
);

await browser.close();
