// Drives the Node Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs.
import { argv, exit, stderr, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import nacos from "nacos";

const group = "DEFAULT_GROUP";
const [serverAddr, namespace, username, password] = argv.slice(2);
const configs = new nacos.NacosConfigClient({ serverAddr, namespace, username, password });
// @ts-expect-error: the SDK's types leave out that the client is an event emitter.
configs.on("error", (error) => stderr.write(`${error}\n`));

/** @param {string} line */
const say = (line) => stdout.write(`> ${line}\n`);

/** @type {Record<string, (dataId: string, content: string) => Promise<unknown>>} */
const commands = {
  get: async (dataId) => (await configs.getConfig(dataId, group)) ?? "",
  publish: (dataId, content) => configs.publishSingle(dataId, group, content),
  remove: (dataId) => configs.remove(dataId, group),
  listen: async (dataId) => {
    configs.subscribe({ dataId, group }, (/** @type {string | null} */ content) => say(`heard ${content ?? ""}`));
    return true;
  },
};

for await (const line of createInterface({ input: stdin })) {
  const [command, dataId, ...content] = line.split(" ");
  say(await commands[command](dataId, content.join(" ")).then((answer) => `ok ${answer}`, (error) => `error ${error}`));
}
exit(0);
