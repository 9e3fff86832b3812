// Opens the pages that grow with 100,000 configurations and instances, and reports how long each takes.

import assert from "node:assert/strict";
import { Agent, get } from "node:http";
import { api, browser, check, extra, open, password, see, signedIn } from "./support.js";

const [MANY, BATCH, APPLICATIONS] = [100_000, 10_000, 500];

for (let first = 0; first < MANY; first += BATCH) {
  const put = Array.from({ length: BATCH }, (_, n) => ({
    data_id: `app${first + n}.yml`,
    content: `pool:\n  size${first + n}: 4\n`,
  }));
  await api("POST", "commits", { put });
}
const agent = new Agent({ keepAlive: true });
let started = 0;
const startInstances = async () => {
  while (started < MANY) {
    const headers = {
      accept: "application/vnd.spring-cloud.config-server.v2+json",
      "x-confluo-instance": `i${started}`,
    };
    const address = `${extra[0]}/app${started++ % APPLICATIONS}/default`;
    await new Promise((done) =>
      get(address, { agent, headers, auth: `admin:${password}` }, (it) => it.resume().on("end", done)),
    );
  }
};
await Promise.all(Array.from({ length: 16 }, startInstances));

const page = await signedIn();
for (const [address, text] of [
  ["", "100,000 of 100,000 instances"],
  ["instances", "100,000 of 100,000 instances"],
  ["configs?offset=99950", "99,951–100,000 of 100,000"],
  ["config?data_id=application.yml", "And 99,980 more."],
  ["applications", "1–50 of 100,000"],
  ["search?q=size99999", "app99999.yml:2"],
]) {
  await open(page, "cluster");
  const milliseconds = await open(page, address);
  await check(`#/${address} shows at most a page of 100,000, in ${Math.round(milliseconds)} ms`, async () => {
    await see(page, text);
    assert((await page.locator("tbody tr").count()) <= 50);
  });
}

agent.destroy();
await browser.close();
