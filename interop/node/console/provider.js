// An OpenID Connect provider with one client. Its development form takes any password, and the name decides the groups.

import Provider from "oidc-provider";

const [port, redirect, secret] = process.argv.slice(2);
const GROUPS = new Map(Object.entries({ operator: ["ops"], admin: ["ops"], visitor: ["guests"] }));

const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "confluo", client_secret: secret, redirect_uris: [redirect] }],
  claims: { openid: ["sub"], profile: ["preferred_username", "groups"] },
  pkce: { required: () => true },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, preferred_username: id, groups: GROUPS.get(id) }),
  }),
});
// The form would load a font from elsewhere.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replaceAll(/@import url\([^)]*\);/g, "");
});
provider.listen(Number(port), "127.0.0.1");
