import { get } from "../api.js";
import { field, filters } from "../forms.js";
import { t } from "../i18n.js";
import { href } from "../route.js";
import { code, heading, link, muted, pager, paging, table } from "../widgets.js";

/** @param {Api.Hit} hit */
function place({ file, line, stored, application, profile, key }) {
  const [namespace, group, data_id] = file.split("/");
  const title = line ? `${file}:${line}` : file;
  return link(
    stored
      ? href("config", { namespace, group, data_id })
      : href("application", { name: application, profiles: profile, key }),
    title,
  );
}

/** @type {View} */
export async function search({ q = "" }) {
  /** @type {Maybe<Api.Page<Api.Hit>>} */
  const page = q.trim() ? await get(["keys"], { q, ...paging() }) : null;
  return [
    heading(t("Search"), t("Keys and file names, in the source and in every namespace.")),
    filters(t("Search"), field(t("Key"), "q", { value: q, type: "search" })),
    table(
      page?.items ?? [],
      [
        [t("Key"), (it) => (it.key ? code(it.key) : muted(t("the name of the file")))],
        [t("Where"), place],
      ],
      page ? t("Nothing matches.") : t("Enter a part of a key, such as datasource.url."),
    ),
    page && pager(page),
  ];
}
