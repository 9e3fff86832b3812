// Usage: URL USER PASSWORD APPLICATION PROFILE. Prints the configuration that `cloud-config-client` loads.
import { argv, stdout } from "node:process";
import client from "cloud-config-client";

const [endpoint, user, pass, name, profiles] = argv.slice(2);
const config = await client.load({ endpoint, auth: { user, pass }, name, profiles });
stdout.write(JSON.stringify(config.toObject()));
