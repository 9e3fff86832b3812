// Drives the Node Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs.
import console from "node:console";
import { argv, exit, stderr, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import nacos from "nacos";

const group = "DEFAULT_GROUP";
const [serverAddr, namespace, username, password] = argv.slice(2);
const configs = new nacos.NacosConfigClient({ serverAddr, namespace, username, password });
// @ts-expect-error: the SDK's types leave out that the client is an event emitter.
configs.on("error", (error) => stderr.write(`${error}\n`));

/** @type {nacos.NacosNamingClient} */
let naming;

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
  register: async (service, port) => {
    naming = new nacos.NacosNamingClient({ logger: console, serverList: serverAddr, username, password });
    await naming.ready();
    const instance = { instanceId: "", ip: "127.0.0.1", port: Number(port), healthy: true, enabled: true };
    await naming.registerInstance(service, instance);
    return true;
  },
  find: async (service) => (await naming.selectInstances(service)).map((instance) => instance.port).join(),
};

for await (const line of createInterface({ input: stdin })) {
  const [command, dataId, ...content] = line.split(" ");
  say(await commands[command](dataId, content.join(" ")).then((answer) => `ok ${answer}`, (error) => `error ${error}`));
}
exit(0);
