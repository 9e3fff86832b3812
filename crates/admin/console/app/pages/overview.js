// Is everything running what it should?

import { get } from "../api.js";
import { h } from "../dom.js";
import { applicationLink, bar, heldNotice, rolloutBadge, unitLink } from "../fleet.js";
import { t } from "../i18n.js";
import { live } from "../live.js";
import { href } from "../route.js";
import { badge, code, heading, lines, link, muted, notice, pager, paging, short, table } from "../widgets.js";

const MAX_NOTICES = 20;

/**
 * What needs a person.
 * @param {Api.Status} status
 * @param {Api.Spread[]} spreads
 */
function problems({ held, sources, mounts, bus, rollouts, fleet }, spreads) {
  /** @type {(word: string, what: Child, cause?: Maybe<string>) => Child} */
  const problem = (word, what, cause) => notice("bad", lines([badge("bad", word), " ", what], cause && code(cause)));
  const { stuck, states } = fleet.summary;
  return [
    ...held.map(heldNotice),
    ...rollouts.map(
      ({ unit, blocked, stable }) =>
        blocked &&
        problem(
          t("blocked"),
          [unitLink(unit), " ", t("is back on {0}, and {1} is blocked.", short(stable), short(blocked.version))],
          blocked.reason,
        ),
    ),
    ...sources.map(({ name, failure }) => failure && problem(t("stale"), link(href("sources"), name), failure)),
    ...mounts.map((cause) => problem(t("mount"), cause)),
    bus && problem(t("down"), t("The Bus does not work."), bus),
    stuck > 0 &&
      problem(
        t("stuck"),
        link(href("instances", { state: "behind" }), t("Instances that notifications have not helped: {0}", stuck)),
      ),
    states.rejected > 0 &&
      problem(
        t("rejected"),
        link(
          href("instances", { state: "rejected" }),
          t("Instances that refuse their configuration: {0}", states.rejected),
        ),
      ),
    ...spreads.map(
      ({ application, unhealthy }) =>
        unhealthy > 0 &&
        problem(t("unhealthy"), [
          applicationLink(application, { tab: "instances" }),
          " ",
          t("has failing instances: {0}", unhealthy),
        ]),
    ),
  ].filter(Boolean);
}

/**
 * @param {Api.Summary} summary
 * @param {number} faults
 * @param {number} running
 */
function verdict({ total, caught_up, waiting }, faults, running) {
  /** @type {[import("../widgets.js").Tone, string, boolean][]} */
  const answers = [
    ["bad", t("Something needs attention"), faults > 0],
    ["warn", t("Some instances have not caught up"), waiting > 0],
    ["info", t("A change is rolling out"), running > 0],
    ["good", t("Everything is running what it should"), total > 0],
  ];
  const [tone, words] = answers.find(([, , holds]) => holds) ?? ["plain", t("No instance has called yet")];
  /** @type {(count: number, title: string, address: string) => Child} */
  const figure = (count, title, address) => link(address, [h("strong", {}, t("{0}", count)), title]);
  return h(
    "div",
    { class: `verdict ${tone}` },
    h(
      "div",
      {},
      h("h2", { "aria-live": "polite" }, words),
      total > 0 && muted(t("{0} of {1} instances have caught up.", caught_up, total)),
    ),
    figure(total, t("Instances"), href("instances")),
    figure(waiting, t("Waiting"), href("instances", { state: "waiting" })),
    figure(running, t("Rollouts"), href("rollouts")),
  );
}

/** @type {View} */
export const overview = async (_, signal) => [
  heading(t("Overview")),
  await live(signal, async () => {
    /** @type {[Api.Status, Api.Page<Api.Spread>]} */
    const [status, page] = await Promise.all([get(["status"]), get(["applications"], paging())]);
    const [faults, running] = [problems(status, page.items), status.rollouts.filter((it) => it.run)];
    const notices = [
      ...faults,
      ...running.map((it) => notice("info", lines([rolloutBadge(it), " ", unitLink(it.unit)], muted(it.waiting)))),
    ];
    const applications = table(
      page.items,
      [
        [t("Application"), (it) => h("strong", {}, applicationLink(it.application))],
        [t("Instances by version and state"), (it) => bar(it, running)],
        [
          t("Caught up"),
          (it) => [t("{0} of {1}", it.caught_up, it.total), " ", it.stuck > 0 && badge("bad", t("stuck"))],
        ],
      ],
      t("An application appears here when one of its instances asks for its configuration."),
      [t("To see an example, run"), " ", code("confluo demo")],
    );
    return [
      verdict(status.fleet.summary, faults.length, running.length),
      notices.slice(0, MAX_NOTICES),
      notices.length > MAX_NOTICES && muted(t("And {0} more.", notices.length - MAX_NOTICES)),
      applications,
      pager(page),
    ];
  }),
];
