// Fails unless the console's Chinese has exactly the texts that its code uses, with the same placeholders.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";

const app = new URL("../../crates/admin/console/app/", import.meta.url);
const read = (/** @type {string} */ name) => readFileSync(new URL(name, app), "utf8");
const placeholders = (/** @type {string} */ text) => [...text.matchAll(/\{\d\}/g)].map(String).sort();

const scripts = readdirSync(app, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".js"));
const used = scripts.flatMap((name) =>
  [...read(name).matchAll(/\bt\(\s*("(?:[^"\\]|\\.)*")/g)].map((match) => JSON.parse(match[1])),
);
/** @type {{zh: Record<string, string>}} */
const { zh } = await import(`data:text/javascript,${encodeURIComponent(read("zh.js"))}`);

assert.deepEqual(Object.keys(zh).sort(), [...new Set(used)].sort());
for (const [english, chinese] of Object.entries(zh))
  assert.deepEqual(placeholders(chinese), placeholders(english), english);
