// Users, roles and their grants.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { button, dialog, field, listField, listOf, showOnce } from "../forms.js";
import { t } from "../i18n.js";
import { refresh } from "../route.js";
import { badge, code, heading, lines, muted, pager, paging, row, section, table } from "../widgets.js";

/** @param {string[]} grants */
export const grantList = (grants) => lines(...grants.map((grant) => code(grant)));

/** @param {string[]} grants */
export const grantField = (grants) => [
  listField(t("Grants, one a line"), "grants", grants, "read app=catalog\nread,write namespace=dev"),
  muted(t("The rights are read, write, decrypt and administer. A scope starts with app= or namespace=.")),
];

/** @type {(all: string[], others: string[]) => string[]} */
const without = (all, others) => all.filter((item) => !others.includes(item));

/** @type {(before: string[], text: string) => {grant: string[], revoke: string[]}} */
const grantChanges = (before, text) => ({
  grant: without(listOf(text), before),
  revoke: without(before, listOf(text)),
});

/** @param {Api.User} user */
function saved({ name, password }) {
  refresh();
  if (password) showOnce(t("Password of {0}", name), password);
}

/** @param {Api.User} [old] */
function editUser(old) {
  const fields = [
    !old && field(t("User name"), "name", { required: true }),
    listField(t("Roles, one a line"), "roles", old?.roles ?? [], "developers"),
    grantField(old?.grants ?? []),
  ];
  /** @param {Record<string, string>} values */
  const action = async ({ name, grants, roles }) => {
    if (!old) return saved(await send("POST", ["users"], { name, roles: listOf(roles), grants: listOf(grants) }));
    const change = {
      ...grantChanges(old.grants, grants),
      join: without(listOf(roles), old.roles),
      leave: without(old.roles, listOf(roles)),
    };
    saved(await send("PATCH", ["users", old.name], change));
  };
  dialog(old?.name ?? t("New user"), fields, { verb: t("Save"), action });
}

/** @param {Api.User} user */
const newPassword = ({ name }) =>
  dialog(t("Password of {0}", name), h("p", {}, t("A new password ends the user's sessions, tokens and listens.")), {
    verb: t("New password"),
    danger: true,
    action: async () => saved(await send("PATCH", ["users", name], { password: "generate" })),
  });

/** @param {Api.Role} [old] */
const editRole = (old) =>
  dialog(
    old?.name ?? t("New role"),
    [!old && field(t("Name"), "name", { required: true }), grantField(old?.grants ?? [])],
    {
      verb: t("Save"),
      action: ({ name, grants }) =>
        send("PATCH", ["roles", old?.name ?? name], grantChanges(old?.grants ?? [], grants)).then(refresh),
    },
  );

/**
 * @param {"users" | "roles"} kind
 * @param {string} name
 */
function deletion(kind, name) {
  const action = () => send("DELETE", [kind, name]).then(refresh);
  const ask = () =>
    dialog(t("Delete {0}", name), h("p", {}, t("Its rights end at once.")), {
      verb: t("Delete"),
      danger: true,
      action,
    });
  return button(t("Delete"), ask, "danger");
}

/** @type {View} */
export async function users() {
  /** @type {[Api.Page<Api.User>, Api.Page<Api.Role>]} */
  const [people, roles] = await Promise.all([get(["users"], paging()), get(["roles"], paging("roles"))]);
  return [
    heading(
      t("Users and rights"),
      t("One set of rights for every protocol."),
      button(t("New role"), () => editRole()),
      button(t("New user"), () => editUser(), "primary"),
    ),
    table(
      people.items,
      [
        [t("User"), (it) => [h("strong", {}, it.name), " ", it.provider && badge("plain", it.provider.toUpperCase())]],
        [t("Roles"), (it) => it.roles.map((role) => badge("info", role))],
        [t("Grants"), (it) => grantList(it.grants)],
        [
          "",
          (it) =>
            row(
              button(t("Edit"), () => editUser(it)),
              !it.provider && button(t("New password"), () => newPassword(it)),
              deletion("users", it.name),
            ),
        ],
      ],
      t("There are no users."),
    ),
    pager(people),
    section(
      t("Roles"),
      table(
        roles.items,
        [
          [t("Name"), (it) => h("strong", {}, it.name)],
          [t("Grants"), (it) => grantList(it.grants)],
          [
            "",
            (it) =>
              it.name !== "ROLE_ADMIN" &&
              row(
                button(t("Edit"), () => editRole(it)),
                deletion("roles", it.name),
              ),
          ],
        ],
        t("There are no roles."),
      ),
      pager(roles, "roles"),
    ),
  ];
}
