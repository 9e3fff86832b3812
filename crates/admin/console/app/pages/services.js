// The service registry.

import { get, may, send } from "../api.js";
import { h } from "../dom.js";
import { applicationLink } from "../fleet.js";
import { button, dialog, field, filters } from "../forms.js";
import { t } from "../i18n.js";
import { live } from "../live.js";
import { href, refresh } from "../route.js";
import { PAGE, badge, heading, lines, link, muted, notice, pager, paging, row, table, version } from "../widgets.js";

/** @type {View} */
export const services = async ({ name, namespace }, signal) => [
  heading(t("Services"), t("What has registered for discovery.")),
  filters(
    t("Filter"),
    field(t("Name"), "name", { value: name }),
    field(t("Namespace"), "namespace", { value: namespace }),
  ),
  await live(signal, async () => {
    /** @type {Api.Page<Api.Service>} */
    const page = await get(["services"], { namespace, name: name && `*${name}*`, ...paging() });
    return [
      table(
        page.items,
        [
          [
            t("Name"),
            ({ namespace, group, name }) => h("strong", {}, link(href("service", { namespace, group, name }), name)),
          ],
          [t("Namespace"), (it) => it.namespace],
          [t("Group"), (it) => it.group],
          [
            t("Healthy"),
            (it) =>
              badge(
                it.healthy === it.instances ? "good" : it.healthy ? "warn" : "bad",
                t("{0} of {1}", it.healthy, it.instances),
              ),
          ],
          [t("Disabled"), (it) => t("{0}", it.disabled)],
          [t("Subscribers"), (it) => t("{0}", it.subscribers)],
        ],
        name || namespace ? t("Nothing matches.") : t("No service has registered."),
      ),
      pager(page),
    ];
  }),
];

/**
 * @param {string[]} path the service's
 * @param {Api.ServiceInstance} it
 */
function controls(path, it) {
  const override = [...path, "overrides", it.address];
  /** @param {object} change */
  const adjust = (change) => send("PATCH", override, change).then(refresh);
  const weigh = () =>
    dialog(
      it.address,
      field(t("Weight"), "weight", { type: "number", min: 0, step: "any", required: true, value: it.weight }),
      { verb: t("Save"), action: ({ weight }) => adjust({ weight: Number(weight) }) },
    );
  return row(
    button(t("Weight"), weigh),
    button(it.enabled ? t("Disable") : t("Enable"), () => adjust({ enabled: !it.enabled })),
    it.override && button(t("Reset"), () => send("DELETE", override).then(refresh)),
  );
}

/** @type {View} */
export const service = async ({ namespace, group, name }, signal) => [
  heading(name, `${namespace} · ${group}`),
  await live(signal, async () => {
    const [path, { offset }] = [["services", namespace, group, name], paging()];
    /** @type {{service: Api.Service, instances: Api.ServiceInstance[]}} */
    const { service, instances } = await get(path, paging());
    /** @param {Api.ServiceInstance} it */
    const about = (it) => [it.cluster, ...Object.entries(it.metadata).map((pair) => pair.join("="))].join(" · ");
    return [
      service.protected && notice("warn", t("So few are healthy that consumers are told that all are.")),
      table(
        instances,
        [
          [t("Instance"), (it) => lines(h("strong", {}, it.address), muted(about(it)))],
          [
            t("State"),
            (it) => [
              it.healthy ? badge("good", t("healthy")) : badge("bad", t("unhealthy")),
              !it.enabled && badge("warn", t("disabled")),
            ],
          ],
          [t("Weight"), (it) => String(it.weight)],
          [t("Runs"), ({ runs }) => [runs && applicationLink(runs.application), " ", version(runs?.version ?? null)]],
          ["", (it) => may("write") && controls(path, it)],
        ],
        t("It has no instances."),
      ),
      pager({
        items: instances,
        total: service.instances,
        next: offset + PAGE < service.instances ? offset + PAGE : null,
      }),
    ];
  }),
];
