// One configuration: its editor, its gray releases, its readers and its history.

import { get, may, send, unless } from "../api.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { button, dialog, toast } from "../forms.js";
import { t, time } from "../i18n.js";
import { live } from "../live.js";
import { go, href, refresh } from "../route.js";
import { badge, heading, muted, notice, pager, paging, row, section, table, tabs } from "../widgets.js";
import { editing } from "./config-editor.js";
import { grayName, pathOf, publish, readers } from "./config-publish.js";

const OPERATIONS = { create: t("created"), update: t("updated"), delete: t("deleted") };

/**
 * The change that publishes a version once more.
 * @param {Api.Version} version
 */
const again = ({ content = "", type, data_key }) => ({ content, type, data_key });

/**
 * @param {Api.Name} name
 * @param {Api.Config} config
 */
function grays(name, config) {
  /** @param {Api.Version} it */
  const stop = async ({ gray }) => {
    await send("DELETE", [...pathOf(name), "grays", grayName(gray)]);
    refresh();
  };
  /** @param {Api.Version} it */
  const actions = (it) =>
    row(
      button(t("Differences"), () => dialog(grayName(it.gray), diff(config.formal?.content ?? "", it.content ?? ""))),
      config.writable && [
        button(t("Give to all"), () => publish(name, config, again(it), () => stop(it))),
        button(t("Stop"), () => stop(it), "danger"),
      ],
    );
  return section(
    t("Gray releases"),
    table(config.grays, [
      [t("For"), ({ gray }) => (gray?.tag ? t("clients with the tag {0}", gray.tag) : gray?.beta)],
      [t("Changed"), (it) => [time(it.modified_ms), " ", muted(it.author)]],
      ["", actions],
    ]),
  );
}

/**
 * @param {Api.Name} name
 * @param {Maybe<Api.Config>} config
 */
async function history(name, config) {
  /** @type {Api.Page<Api.Event>} */
  const page = await get([...pathOf(name), "history"], paging());
  /** @type {(event: Api.Event) => Promise<Api.Event>} */
  const whole = (event) => get([...pathOf(name), "history", String(event.revision)]);
  /** @param {Api.Event} event */
  const show = async (event) => {
    const { before, after } = await whole(event);
    dialog(t("Revision {0}", String(event.revision)), diff(before?.content ?? "", after?.content ?? ""));
  };
  /** @param {Api.Event} event */
  const rollBack = async (event) => {
    const { after } = await whole(event);
    if (after) await publish(name, config, again(after), () => go(href("config", { ...name })));
  };
  /** @param {Api.Event} it */
  const isEarlier = (it) => it.after && !it.after.gray && it.revision !== config?.revision;
  return [
    table(
      page.items,
      [
        [t("Revision"), (it) => String(it.revision)],
        [
          t("Change"),
          (it) => [OPERATIONS[it.operation], " ", (it.after ?? it.before)?.gray && badge("info", t("gray release"))],
        ],
        [t("Time"), (it) => time(it.time_ms)],
        [t("User"), (it) => it.author],
        [
          "",
          (it) =>
            row(
              button(t("Differences"), () => show(it)),
              (config?.writable ?? may("write")) && isEarlier(it) && button(t("Roll back"), () => rollBack(it)),
            ),
        ],
      ],
      t("It has no history."),
    ),
    pager(page),
  ];
}

/** @param {Api.Name} name */
const remove = async (name) =>
  dialog(
    t("Delete {0}", name.data_id),
    [h("p", {}, t("It can be brought back from its history.")), await readers(name, {})],
    {
      verb: t("Delete"),
      danger: true,
      action: async () => {
        await send("POST", ["commits"], { delete: [name] });
        toast(t("Deleted."));
        go(href("configs", { namespace: name.namespace }));
      },
    },
  );

/** @type {View} */
export async function config({ namespace = "public", group = "DEFAULT_GROUP", data_id = "", tab = "content" }, signal) {
  const name = { namespace, group, data_id };
  /** @type {Maybe<Api.Config>} */
  const found = await get(pathOf(name)).catch(unless(404));
  const flaw = found?.problem ?? found?.formal?.flaw;
  const state = !found ? t("not published") : found.revision ? t("Revision {0}", String(found.revision)) : t("mounted");
  return [
    heading(
      data_id,
      `${namespace} · ${group} · ${state}`,
      found?.writable && button(t("Delete"), () => remove(name), "danger"),
    ),
    flaw && notice("warn", flaw),
    tabs(
      [
        ["content", t("Content")],
        ["history", t("History")],
      ],
      tab,
    ),
    tab === "history"
      ? await history(name, found)
      : [
          editing(name, found, signal),
          !!found?.grays.length && grays(name, found),
          await live(signal, () => readers(name, {})),
        ],
  ];
}
