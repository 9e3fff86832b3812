// Staged changes, and the steering of one.

import { get, may, send } from "../api.js";
import { h } from "../dom.js";
import { instanceTable, rolloutBadge, unitLink } from "../fleet.js";
import { button, dialog, toast } from "../forms.js";
import { t, time } from "../i18n.js";
import { live } from "../live.js";
import {
  PAGE,
  code,
  cut,
  empty,
  heading,
  lines,
  muted,
  notice,
  pager,
  paging,
  row,
  section,
  short,
  table,
  version,
} from "../widgets.js";

/** @type {Record<Api.Action, [string, string]>} */
const DECISIONS = {
  start: ["info", t("Started")],
  step: ["info", t("Went on")],
  promote: ["good", t("Given to everybody")],
  rollback: ["bad", t("Taken back")],
  withdraw: ["plain", t("Withdrawn")],
  pause: ["warn", t("Paused")],
  resume: ["info", t("Resumed")],
};

/** @type {View} */
export const rollouts = async (_, signal) => [
  heading(t("Rollouts"), t("Changes that reach a few instances first.")),
  await live(signal, async () => {
    const { offset } = paging();
    /** @type {Api.Rollout[]} */
    const items = await get(["rollouts"], { offset, limit: PAGE + 1 });
    return [
      table(
        items.slice(0, PAGE),
        [
          [
            t("Name"),
            (it) => lines(h("strong", {}, unitLink(it.unit)), it.unit.kind === "application" && muted(it.unit.label)),
          ],
          [t("State"), (it) => lines(rolloutBadge(it), muted(it.blocked?.reason ?? it.waiting))],
          [t("Stable"), (it) => version(it.stable)],
          [t("New"), (it) => version(it.run?.candidate ?? it.blocked?.version ?? null)],
        ],
        t("Nothing has a rollout policy or a blocked version."),
        [t("Policies are written in"), " ", code(".confluo/rollout.yml")],
      ),
      pager({ items, total: null, next: items.length > PAGE ? offset + PAGE : null }),
    ];
  }),
];

/**
 * Each command names the version on the screen, so that it cannot hit a newer one.
 * @param {{name: string, label?: string}} subject
 * @param {Api.Rollout} rollout
 */
function controls(subject, { run, blocked, offered }) {
  /** @param {string} command */
  const steer = async (command) => {
    await send("POST", ["rollout"], { ...subject, command, version: offered });
    toast(t("Done."));
  };
  /** @type {(verb: string, command: string, question: string, kind: "" | "primary" | "danger") => Child} */
  const ask = (verb, command, question, kind) =>
    button(
      verb,
      () => dialog(verb, h("p", {}, question), { verb, danger: kind === "danger", action: () => steer(command) }),
      kind,
    );
  const it = short(offered);
  return row(
    run && [
      ask(t("Promote"), "promote", t("Take {0} to its next step, whatever the evidence?", it), "primary"),
      ask(t("Give to all"), "finish", t("Give {0} to every instance now?", it), ""),
      run.paused ? button(t("Resume"), () => steer("resume")) : button(t("Pause"), () => steer("pause")),
      ask(t("Abort"), "abort", t("Take {0} back and block it?", it), "danger"),
    ],
    blocked && ask(t("Try again"), "promote", t("Release the blocked version {0} again?", it), ""),
  );
}

/** @param {Api.Rollout} rollout */
function steps({ run, policy }) {
  const titles = [...(policy?.steps ?? []), t("everybody")];
  const state = (/** @type {number} */ index) =>
    !run || index > run.step ? "plain" : index < run.step ? "good" : "info";
  const items = titles.map((title, index) =>
    h(
      "li",
      { class: state(index), "aria-current": index === run?.step && "step" },
      /^\d+$/.test(title) ? t("Instances: {0}", title) : title,
    ),
  );
  return policy && h("ol", { class: "steps", "aria-label": t("Steps") }, items);
}

/** @type {View} */
export const rollout = async ({ name, label }, signal) => [
  heading(name, [t("Rollout"), label && ` · ${label}`]),
  await live(signal, async () => {
    /** @type {{rollout: Api.Rollout, instances: Api.Instance[]}} */
    const { rollout, instances } = await get(["rollout"], { name, label });
    const { run, blocked, stable, waiting, decisions } = rollout;
    const [page, newest] = [cut(instances), run?.candidate ?? blocked?.version];
    const events = decisions.toReversed().map((it) => {
      const [tone, words] = DECISIONS[it.action];
      return h(
        "li",
        { class: tone },
        lines(
          [h("strong", {}, words), " ", version(it.version), " ", muted(`${time(it.time_ms)} · ${it.user}`)],
          it.reason,
        ),
      );
    });
    return [
      h(
        "div",
        { class: "card stack" },
        row(
          rolloutBadge(rollout),
          muted(t("Stable"), " ", version(stable)),
          newest && muted(t("New"), " ", version(newest)),
        ),
        steps(rollout),
        blocked ? notice("bad", blocked.reason) : waiting && notice("info", waiting),
        may("write") && controls({ name, label }, rollout),
      ),
      section(
        t("Timeline"),
        events.length ? h("ol", { class: "timeline card" }, events) : empty(t("Nothing has been decided yet.")),
      ),
      section(t("Instances"), instanceTable(page.items, t("No instance has called yet"), run?.cohort), pager(page)),
    ];
  }),
];
