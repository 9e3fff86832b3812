import { get } from "../api.js";
import { STATES, instanceTable } from "../fleet.js";
import { choice, field, filters } from "../forms.js";
import { t } from "../i18n.js";
import { live } from "../live.js";
import { PAGE, heading, muted, pager } from "../widgets.js";

/** @type {View} */
export const instanceList = ({ application, state, after }, signal) =>
  live(signal, async () => {
    const which = state === "waiting" ? { waiting: true } : { state };
    /** @type {Api.Instances} */
    const { summary, instances, next } = await get(["instances"], { application, ...which, after, limit: PAGE });
    return [
      summary.total > 0 && muted(t("{0} of {1} instances have caught up.", summary.caught_up, summary.total)),
      instanceTable(instances, summary.total ? t("Nothing matches.") : t("No instance has called yet")),
      pager({ items: instances, total: null, next }, "after"),
    ];
  });

/** @type {View} */
export const instances = async (query, signal) => [
  heading(t("Instances"), t("What each one is known to run, and how that is known.")),
  filters(
    t("Filter"),
    field(t("Application"), "application", { value: query.application }),
    choice(
      t("State"),
      "state",
      [["", t("any")], ["waiting", t("not caught up")], ...Object.entries(STATES)],
      query.state,
    ),
  ),
  await instanceList(query, signal),
];
