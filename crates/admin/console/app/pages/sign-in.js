import { get, send } from "../api.js";
import { h } from "../dom.js";
import { field, form } from "../forms.js";
import { t } from "../i18n.js";
import { here, href } from "../route.js";
import { muted, notice } from "../widgets.js";

/** The server names a cause by a code, so that a link cannot put words on this page. */
const FAILURES = new Map([
  ["refused", t("The provider did not confirm who you are. Try again.")],
  ["unwelcome", t("Your account has no access here. Ask an administrator.")],
  ["unavailable", t("The provider cannot be reached. The server's log has the cause.")],
]);

/** @param {(session: Api.Session) => unknown} enter */
export async function signIn(enter) {
  /** @type {Api.SignInMethods} */
  const methods = await get(["sign-in"]);
  const failure = FAILURES.get(here().query.failure);
  if (failure) history.replaceState(null, "", href(""));
  const fields = [
    field(t("User name"), "name", { required: true, autocomplete: "username" }),
    field(t("Password"), "password", { required: true, type: "password", autocomplete: "current-password" }),
  ];
  return h(
    "div",
    { class: "card stack" },
    h("h1", {}, t("Sign in")),
    failure && notice("bad", failure),
    form(fields, h("button", { class: "primary" }, t("Sign in")), async (values) =>
      enter(await send("POST", ["sign-in"], values)),
    ),
    methods.oidc && h("a", { class: "button", href: "sign-in/oidc" }, t("Continue with {0}", methods.oidc)),
    muted(
      methods.ldap
        ? t("Use your directory account, or a local one.")
        : !methods.oidc &&
            t("The first user is admin. Its password is in the file admin-password in the data directory."),
    ),
  );
}
