// Where the server reads from, and what it runs on.

import { get } from "../api.js";
import { h } from "../dom.js";
import { heldNotice } from "../fleet.js";
import { t, time } from "../i18n.js";
import { live } from "../live.js";
import { href } from "../route.js";
import { badge, code, cut, heading, lines, link, muted, notice, pager, section, table, version } from "../widgets.js";

/** @param {Maybe<string>} failure */
const health = (failure) => (failure ? lines(badge("bad", t("stale")), code(failure)) : badge("good", t("readable")));

/** @type {View} */
export const sources = async (_, signal) => [
  heading(t("Sources"), t("While one cannot be read, its last good version is served.")),
  await live(signal, async () => {
    /** @type {[Api.Status, Api.Page<Api.Namespace>]} */
    const [status, spaces] = await Promise.all([get(["status"]), get(["namespaces"], { limit: 1000 })]);
    const [page, mounts] = [
      cut(status.sources),
      spaces.items.flatMap(({ id, mount }) => (mount ? [{ id, ...mount }] : [])),
    ];
    return [
      table(
        page.items,
        [
          [t("Source"), (it) => h("strong", {}, it.name)],
          [
            t("State"),
            (it) => [
              health(it.failure),
              it.failing_since_ms !== null && muted(t("Since {0}", time(it.failing_since_ms))),
            ],
          ],
        ],
        t("No source is in use yet, or your rights cover only some applications."),
      ),
      pager(page),
      status.held.map(heldNotice),
      mounts.length > 0 &&
        section(
          t("Mounted namespaces"),
          table(mounts, [
            [t("Namespace"), (it) => link(href("configs", { namespace: it.id }), it.id)],
            [t("Source"), (it) => it.source],
            [t("Version"), (it) => version(it.version)],
            [t("State"), (it) => [health(it.failure), lines(...it.held.map((cause) => code(cause)))]],
          ]),
        ),
    ];
  }),
];

/** @type {View} */
export const cluster = async (_, signal) => [
  heading(t("Cluster")),
  await live(signal, async () => {
    /** @type {{nodes: Api.ClusterNode[]}} */
    const { nodes } = await get(["cluster"]);
    return [
      nodes.length === 1 &&
        notice("plain", t("This server runs as a single node. No other node takes over if it stops.")),
      table(nodes, [
        [t("Node"), (it) => h("strong", {}, it.address)],
        [t("State"), (it) => (it.ready ? badge("good", t("ready")) : badge("warn", t("not ready")))],
        [t("Version"), (it) => it.version],
        [t("Started"), (it) => time(it.started_ms)],
        [t("Revision of the store"), (it) => String(it.revision)],
      ]),
    ];
  }),
];
