import { get, send } from "../api.js";
import { h } from "../dom.js";
import { button, dialog, field, listOf, showOnce } from "../forms.js";
import { t, time } from "../i18n.js";
import { refresh } from "../route.js";
import { badge, heading, muted, pager, paging, table } from "../widgets.js";
import { grantField, grantList } from "./users.js";

function create() {
  const fields = [
    field(t("Name"), "name", { required: true, placeholder: "deploy" }),
    field(t("Days until it expires"), "days", { type: "number", min: 1, max: 366, value: 30, required: true }),
    grantField(["read"]),
  ];
  /** @param {Record<string, string>} values */
  const action = async ({ name, days, grants }) => {
    /** @type {Api.Token} */
    const { token = "" } = await send("POST", ["tokens"], {
      name,
      seconds: Number(days) * 86_400,
      grants: listOf(grants),
    });
    refresh();
    showOnce(name, token);
  };
  dialog(t("New token"), fields, { verb: t("Create"), action });
}

/** @param {Api.Token} token */
const revoke = ({ name }) =>
  dialog(t("Revoke {0}", name), h("p", {}, t("Its rights end at once.")), {
    verb: t("Revoke"),
    danger: true,
    action: () => send("DELETE", ["tokens", name]).then(refresh),
  });

/** @type {View} */
export async function tokens() {
  /** @type {Api.Page<Api.Token>} */
  const page = await get(["tokens"], paging());
  return [
    heading(
      t("API tokens"),
      t("A token can do what both its grants and your own allow."),
      button(t("New token"), create, "primary"),
    ),
    table(
      page.items,
      [
        [t("Name"), (it) => h("strong", {}, it.name)],
        [t("Grants"), (it) => (it.grants.length ? grantList(it.grants) : muted(t("all of yours")))],
        [t("Created"), (it) => time(it.created_ms)],
        [t("Expires"), (it) => (it.expires_ms < Date.now() ? badge("warn", t("expired")) : time(it.expires_ms))],
        ["", (it) => button(t("Revoke"), () => revoke(it), "danger")],
      ],
      t("You have no tokens."),
    ),
    pager(page),
  ];
}
