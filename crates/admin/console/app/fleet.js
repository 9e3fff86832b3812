// How instances and rollouts are shown, wherever they appear.

import { h } from "./dom.js";
import { span, t } from "./i18n.js";
import { href } from "./route.js";
import { badge, code, lines, link, muted, notice, short, table, version } from "./widgets.js";

/** @type {Record<Api.State, string>} */
export const STATES = {
  served: t("served"),
  loaded: t("loaded"),
  applied: t("applied"),
  rejected: t("rejected"),
  behind: t("behind"),
};
const PRESENCES = { live: t("connected"), idle: t("idle"), unknown: t("silent"), gone: t("gone") };

/** @param {{state: Api.State, caught_up: boolean}} standing */
const toneOf = ({ state, caught_up }) => (caught_up ? "good" : state === "rejected" ? "bad" : "warn");

/** @param {string} name */
export const applicationLink = (name, query = {}) => link(href("application", { name, ...query }), name);

/** @param {Api.Unit} unit */
export const unitName = (unit) => (unit.kind === "config" ? unit.key : unit.name);

/** @param {Api.Unit} unit */
export const unitLink = (unit) =>
  link(href("rollout", { name: unitName(unit), label: unit.kind === "application" && unit.label }), unitName(unit));

/** @param {Api.Rollout} rollout */
export function rolloutBadge({ run, blocked, policy }) {
  if (run?.paused) return badge("warn", t("paused"));
  if (run) return badge("info", t("step {0} of {1}", run.step + 1, policy?.steps.length ?? 1));
  return blocked ? badge("bad", t("blocked")) : badge("good", t("settled"));
}

/** @param {Api.Held} held */
export const heldNotice = ({ application, source, rejected, served, problem }) =>
  notice(
    "bad",
    lines(
      [
        badge("bad", t("held back")),
        " ",
        applicationLink(application),
        " ",
        t("stays on {0}, since {1} was refused.", short(served), short(rejected)),
      ],
      code(problem.replace(`${source}/`, "")),
    ),
  );

/**
 * One application's instances by version and state. The legend says in words what the colours say.
 * @param {Api.Spread} spread
 * @param {Api.Rollout[]} rollouts whose canaries stand out
 */
export function bar({ application, shares }, rollouts) {
  const own = rollouts.filter(({ unit }) => unitName(unit) === application);
  const tones = shares.map((share) =>
    share.caught_up && own.some(({ run }) => run?.candidate === share.version) ? "info" : toneOf(share),
  );
  const parts = shares.map(({ count }, index) => h("span", { class: tones[index], style: `flex-grow: ${count}` }));
  const legend = shares.map((share, index) =>
    h(
      "span",
      { class: tones[index] },
      t("{0} {1}", share.count, STATES[share.state]),
      share.version && [" ", version(share.version)],
    ),
  );
  return h(
    "div",
    { class: "spread" },
    h("div", { class: "bar", "aria-hidden": "true" }, parts),
    h("div", { class: "legend" }, legend),
  );
}

/** @param {Api.Instance} it */
const evidence = (it) =>
  lines(
    it.reason,
    it.behind_seconds !== null && t("Behind for {0}.", span(it.behind_seconds)),
    it.notified > 0 && t("Notifications sent: {0}.", it.notified),
    it.torn && t("Its last load got only one of two answers."),
    it.restart_needed && t("Keys were removed, so it may need a restart."),
    ...it.shadowed.map(({ key, by }) => t("{0} is overridden locally by {1}.", key, by)),
    it.acked_seconds_ago !== null && muted(t("Bus ack {0} ago, which proves nothing.", span(it.acked_seconds_ago))),
    muted(t("{0}, evidence {1} old", PRESENCES[it.presence], span(it.evidence_seconds_ago))),
  );

/**
 * @param {Api.Instance[]} instances
 * @param {string} whenEmpty
 * @param {Api.InstanceKey[]} canaries
 */
export function instanceTable(instances, whenEmpty, canaries = []) {
  /** @param {Api.Instance} it */
  const states = (it) => [
    it.presence === "gone" ? badge("plain", PRESENCES.gone) : badge(toneOf(it), STATES[it.state]),
    it.stuck && badge("bad", t("stuck")),
    it.health !== null && (it.health ? badge("good", t("healthy")) : badge("bad", t("unhealthy"))),
    canaries.some((key) => key.id === it.id && key.application === it.application) && badge("info", t("canary")),
  ];
  /** @param {Api.Instance} it */
  const about = (it) => [
    it.address,
    it.protocol,
    it.profiles,
    ...Object.entries(it.labels).map((pair) => pair.join("=")),
  ];
  return table(
    instances,
    [
      [t("Instance"), (it) => lines(h("strong", {}, it.id), muted(about(it).filter(Boolean).join(" · ")))],
      [t("Application"), (it) => applicationLink(it.application, { profiles: it.profiles })],
      [t("State"), states],
      [
        t("Runs"),
        (it) => [version(it.version), !it.caught_up && it.wanted !== it.version && [" → ", version(it.wanted)]],
      ],
      [t("Evidence"), evidence],
    ],
    whenEmpty,
  );
}
