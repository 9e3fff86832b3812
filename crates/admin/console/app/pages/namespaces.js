import { get, may, send } from "../api.js";
import { h } from "../dom.js";
import { button, dialog, field } from "../forms.js";
import { t } from "../i18n.js";
import { href, refresh } from "../route.js";
import { badge, heading, link, pager, paging, row, table } from "../widgets.js";

/** @param {Api.Namespace} [old] */
function edit(old) {
  const fields = [
    field(t("Id"), "id", { required: true, value: old?.id, readonly: !!old }),
    field(t("Name"), "name", { required: true, value: old?.name }),
    field(t("Description"), "description", { value: old?.description }),
  ];
  dialog(old ? old.id : t("New namespace"), fields, {
    verb: t("Save"),
    action: ({ id, ...title }) => send("PUT", ["namespaces", id], title).then(refresh),
  });
}

/** @param {Api.Namespace} namespace */
const remove = ({ id }) =>
  dialog(t("Delete {0}", id), h("p", {}, t("Only an empty namespace can be deleted.")), {
    verb: t("Delete"),
    danger: true,
    action: () => send("DELETE", ["namespaces", id]).then(refresh),
  });

/** @type {View} */
export async function namespaces() {
  /** @type {Api.Page<Api.Namespace>} */
  const page = await get(["namespaces"], paging());
  /** @param {Api.Namespace} it */
  const actions = (it) =>
    may("administer") &&
    !it.mount &&
    it.id !== "public" &&
    row(
      button(t("Edit"), () => edit(it)),
      it.declared && button(t("Delete"), () => remove(it), "danger"),
    );
  return [
    heading(
      t("Namespaces"),
      t("A Spring client reads a namespace as a label."),
      may("administer") && button(t("New namespace"), () => edit(), "primary"),
    ),
    table(
      page.items,
      [
        [
          t("Id"),
          (it) => [
            h("strong", {}, link(href("configs", { namespace: it.id }), it.id)),
            " ",
            it.mount && badge("plain", t("mounted")),
          ],
        ],
        [t("Name"), (it) => it.name],
        [t("Description"), (it) => it.description],
        [t("Configurations"), (it) => t("{0}", it.count)],
        ["", actions],
      ],
      t("Your rights cover no namespace."),
    ),
    pager(page),
  ];
}
