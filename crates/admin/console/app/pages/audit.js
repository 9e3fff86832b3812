import { get } from "../api.js";
import { h } from "../dom.js";
import { field, filters } from "../forms.js";
import { t, time } from "../i18n.js";
import { badge, heading, lines, muted, pager, paging, table } from "../widgets.js";

/** @type {View} */
export async function audit({ user, action }) {
  /** @type {Api.Page<Api.AuditEntry>} */
  const page = await get(["audit"], { user, action, ...paging() });
  return [
    heading(t("Audit trail"), t("Who changed what, newest first.")),
    filters(
      t("Filter"),
      field(t("User"), "user", { value: user }),
      field(t("Action"), "action", { value: action, placeholder: "config" }),
    ),
    table(
      page.items,
      [
        [t("Time"), (it) => h("time", {}, time(it.time_ms))],
        [t("User"), (it) => lines(it.user, muted(it.address))],
        [t("Action"), (it) => badge("plain", it.action)],
        [t("Detail"), (it) => it.detail],
      ],
      t("Nothing matches."),
    ),
    pager(page),
  ];
}
