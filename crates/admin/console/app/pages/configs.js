// The configurations of one namespace, with import and export.

import { get, may, request, send } from "../api.js";
import { h } from "../dom.js";
import { button, choice, dialog, field, filters } from "../forms.js";
import { t, time } from "../i18n.js";
import { go, href, refresh } from "../route.js";
import { badge, heading, lines, link, muted, notice, pager, paging, table } from "../widgets.js";

/** @param {string} namespace */
function create(namespace) {
  const fields = [
    field(t("Data id"), "data_id", { required: true, placeholder: "catalog.yml" }),
    field(t("Group"), "group", { required: true, value: "DEFAULT_GROUP" }),
  ];
  dialog(t("New configuration"), fields, {
    verb: t("Continue"),
    action: (name) => go(href("config", { namespace, ...name })),
  });
}

/** @param {Fields} filter */
async function exportZip(filter) {
  const url = URL.createObjectURL(await (await request("POST", ["export"], filter)).blob());
  h("a", { href: url, download: `${filter.namespace}.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** @param {Api.ImportReport} report */
const summary = ({ created, overwritten, unchanged, conflicts, flawed, refused }) => [
  h("p", {}, t("New: {0}. Overwritten: {1}. Unchanged: {2}.", created, overwritten, unchanged)),
  conflicts.length > 0 && notice("warn", lines(t("These exist with other content:"), ...conflicts.slice(0, 20))),
  [...flawed, ...refused].slice(0, 20).map(({ name, reason }) => notice("warn", `${name}: ${reason}`)),
];

/**
 * Rehearses first, and writes only what the user has then seen.
 * @param {string} namespace
 */
function importZip(namespace) {
  const file = field(t("A zip exported by Confluo or Nacos"), "file", { type: "file", accept: ".zip", required: true });
  const policies = choice(t("If one exists with other content"), "policy", [
    ["abort", t("import nothing")],
    ["skip", t("keep it")],
    ["overwrite", t("overwrite it")],
  ]);
  /** @param {Record<string, string>} values */
  const rehearse = async ({ policy }) => {
    const zip = file.querySelector("input")?.files?.[0];
    /** @type {(dry_run: boolean) => Promise<Api.ImportReport>} */
    const run = (dry_run) => send("POST", ["import", "zip"], zip, { namespace, policy, dry_run });
    const action = async () => {
      if (!(await run(false)).applied) throw new Error(t("Nothing was imported, because of the conflicts."));
      refresh();
    };
    dialog(t("Import into {0}", namespace), summary(await run(true)), { verb: t("Import"), action });
  };
  dialog(t("Import"), [file, policies], { verb: t("Preview"), action: rehearse });
}

/** @type {View} */
export async function configs({ namespace = "public", data_id = "", group, content }) {
  const filter = { namespace, group, content, data_id: !data_id || data_id.includes("*") ? data_id : `*${data_id}*` };
  /** @type {[Api.Page<Api.Config>, Api.Page<Api.Namespace>]} */
  const [page, spaces] = await Promise.all([
    get(["configs"], { ...filter, ...paging() }),
    get(["namespaces"], { limit: 1000 }),
  ]);
  const isStored = !spaces.items.find((it) => it.id === namespace)?.mount;
  /** @param {Api.Config} it */
  const name = (it) => [
    h("strong", {}, link(href("config", { namespace, group: it.group, data_id: it.data_id }), it.data_id)),
    " ",
    it.grays.length > 0 && badge("info", t("gray release")),
    it.problem && badge("bad", t("held back")),
    it.formal?.flaw && badge("warn", t("flawed")),
  ];
  return [
    heading(
      t("Configurations"),
      t("What Nacos clients read, and Spring clients if the store is their source."),
      may("administer") && isStored && button(t("Import"), () => importZip(namespace)),
      page.items.length > 0 && button(t("Export"), () => exportZip(filter)),
      may("write") && isStored && button(t("New configuration"), () => create(namespace), "primary"),
    ),
    filters(
      t("Filter"),
      choice(t("Namespace"), "namespace", [...new Set([...spaces.items.map((it) => it.id), namespace])], namespace),
      field(t("Data id"), "data_id", { value: data_id }),
      field(t("Group"), "group", { value: group }),
      field(t("Content"), "content", { value: content }),
    ),
    table(
      page.items,
      [
        [t("Data id"), name],
        [t("Group"), (it) => it.group],
        [t("Type"), (it) => it.formal?.type],
        [t("Changed"), ({ formal }) => formal && [time(formal.modified_ms), " ", muted(formal.author)]],
      ],
      data_id || group || content ? t("Nothing matches.") : t("This namespace has no configurations."),
    ),
    pager(page),
  ];
}
