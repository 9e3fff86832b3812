// The applications that the source has files for, and what one of them is served.

import { get, may, send, unless } from "../api.js";
import { fill, h } from "../dom.js";
import { applicationLink, bar, heldNotice, rolloutBadge, unitLink } from "../fleet.js";
import { button, choice, dialog, field, filters, toast } from "../forms.js";
import { t } from "../i18n.js";
import { live } from "../live.js";
import { amended, href, refresh } from "../route.js";
import {
  badge,
  code,
  cut,
  heading,
  lines,
  link,
  muted,
  notice,
  pager,
  paging,
  row,
  short,
  table,
  tabs,
  version,
} from "../widgets.js";
import { instanceList } from "./instances.js";

const KEYS_PER_PAGE = 200;

/** @typedef {{application: string, profiles: string, label?: string, version?: string}} Place */

/** @type {View} */
export async function applications({ name }) {
  /** @type {Maybe<Api.Page<Api.Listed>>} */
  const page = await get(["inventory"], { name, ...paging() }).catch(unless(403));
  const open = name && applicationLink(name);
  /** @param {Api.Listed} it */
  const profileLinks = (it) =>
    row(it.profiles.map((profiles) => link(href("application", { name: it.application, profiles }), profiles)));
  return [
    heading(t("Applications"), t("Going by the names of the files on the default label.")),
    filters(t("Filter"), field(t("Application"), "name", { value: name })),
    table(
      page?.items ?? [],
      [
        [t("Application"), (it) => h("strong", {}, applicationLink(it.application))],
        [t("Profiles"), profileLinks],
      ],
      page
        ? name
          ? t("Nothing matches.")
          : t("The source has no files yet.")
        : t("Your rights cover only some applications. Enter a name to open one."),
      open,
    ),
    page && pager(page),
  ];
}

/** @param {Place} place */
const placeFields = ({ profiles, label }) => [
  field(t("Profiles"), "profiles", { value: profiles }),
  field(t("Label"), "label", { value: label, placeholder: t("the default") }),
];

/** @param {Api.Candidate} candidate */
const origin = ({ file, line }) =>
  file === null ? t("the server's overrides") : `${file.split("/").at(-1)}${line ? `:${line}` : ""}`;

/**
 * @param {Place} place
 * @param {Maybe<Api.Candidate> | undefined} candidate
 */
function value(place, candidate) {
  if (!candidate) return muted(t("not set"));
  if (candidate.value !== null) return candidate.value === "" ? muted(t("empty")) : code(candidate.value);
  const reveal = async () => {
    /** @type {Api.Explain} */
    const { keys } = await get(["explain"], { ...place, key: candidate.key, reveal: true });
    const all = keys.flatMap(({ winner, losers }) => [winner, ...losers]);
    fill(
      shown,
      code(
        all.find((it) => it?.key === candidate.key && it.file === candidate.file && it.line === candidate.line)?.value,
      ),
    );
    toast(t("The audit trail records that you saw it."));
  };
  const shown = row(
    h("code", { title: t("secret") }, "••••••••"),
    may("decrypt") && button(t("Reveal"), reveal, "quiet"),
  );
  return shown;
}

/** @param {Api.Explained} explained */
const keyOf = ({ winner, losers }) => (winner ?? losers[0]).key;

/**
 * @param {Place} place
 * @param {string} [key]
 */
async function values(place, key = "") {
  /** @type {Api.Explain} */
  const answer = await get(["explain"], { ...place });
  const page = cut(
    answer.keys.filter((it) => keyOf(it).toLowerCase().includes(key.toLowerCase())),
    KEYS_PER_PAGE,
  );
  /** @param {Api.Candidate} it */
  const from = (it) => h("span", { class: "muted", title: it.file }, origin(it));
  return [
    answer.stale && notice("warn", t("The source cannot be reached, so this is its last known content.")),
    table(
      page.items,
      [
        [t("Key"), (it) => code(keyOf(it))],
        [t("Value"), (it) => value(place, it.winner)],
        [t("From"), (it) => it.winner && from(it.winner)],
        [t("Overrides"), (it) => it.losers.map((loser) => row(h("s", {}, value(place, loser)), from(loser)))],
      ],
      key ? t("Nothing matches.") : t("No file sets anything for this application and profile."),
    ),
    pager(page, "offset", KEYS_PER_PAGE),
  ];
}

/**
 * The keys whose values differ. Masked secrets cannot be told apart, so they are listed and marked.
 * @param {Place} left
 * @param {Place} right
 */
async function differences(left, right) {
  /** @type {Api.Explain[]} */
  const answers = await Promise.all([left, right].map((place) => get(["explain"], { ...place })));
  const [a, b] = answers.map(
    ({ keys }) => new Map(keys.flatMap(({ winner }) => (winner ? [[winner.key, winner]] : []))),
  );
  /** @param {string} key */
  const isMasked = (key) =>
    a.get(key)?.value === null &&
    b.get(key)?.value === null &&
    JSON.stringify(a.get(key)) !== JSON.stringify(b.get(key));
  const page = cut(
    [...new Set([...a.keys(), ...b.keys()])]
      .sort()
      .filter((key) => a.get(key)?.value !== b.get(key)?.value || isMasked(key)),
    KEYS_PER_PAGE,
  );
  /** @param {Place} place */
  const title = (place) => `${place.profiles} · ${place.version ? short(place.version) : t("served now")}`;
  return [
    table(
      page.items,
      [
        [t("Key"), (key) => [code(key), " ", isMasked(key) && badge("plain", t("secret, not compared"))]],
        [title(left), (key) => value(left, a.get(key))],
        [title(right), (key) => value(right, b.get(key))],
      ],
      t("No differences."),
    ),
    pager(page, "offset", KEYS_PER_PAGE),
  ];
}

/**
 * @param {Place} place
 * @returns {Promise<Api.Versions>}
 */
const versionsOf = ({ application, label }) => get(["versions"], { application, label });

/**
 * @param {Place} place
 * @param {Record<string, string>} query
 */
async function compare(place, { from, to, other }) {
  const known = new Set([...(await versionsOf(place)).versions, from, to].filter(Boolean));
  /** @type {[string, string][]} */
  const options = [["", t("served now")], ...[...known].map((it) => /** @type {[string, string]} */ ([it, short(it)]))];
  return [
    filters(
      t("Compare"),
      placeFields(place),
      choice(t("This version"), "from", options, from),
      choice(t("With version"), "to", options, to),
      field(t("With profiles"), "other", { value: other, placeholder: place.profiles }),
    ),
    await differences({ ...place, version: from }, { ...place, profiles: other || place.profiles, version: to }),
  ];
}

/** @param {Place} place */
async function history(place) {
  const { served, versions } = await versionsOf(place);
  /** @param {string} to */
  const rollBack = async (to) =>
    dialog(
      t("Roll {0} back to {1}", place.application, short(to)),
      [
        h("p", {}, t("Every profile goes back. This is what changes for {0}:", place.profiles)),
        await differences(place, { ...place, version: to }),
      ],
      {
        verb: t("Roll back"),
        danger: true,
        action: async () => {
          await send("POST", ["rollback"], { name: place.application, label: place.label || null, to });
          toast(t("Rolled back."));
          refresh();
        },
      },
    );
  /** @param {string} it */
  const isEarlier = (it) => versions.indexOf(it) > versions.indexOf(served);
  /** @param {string} it */
  const actions = (it) =>
    it !== served &&
    row(
      h("a", { class: "button", href: amended({ tab: "compare", from: it, to: null }) }, t("Compare")),
      may("write") && isEarlier(it) && button(t("Roll back"), () => rollBack(it)),
    );
  return [
    muted(t("The recent versions of the source, newest first. Not each one changes this application.")),
    table(versions, [
      [t("Version"), version],
      [
        t("State"),
        (it) =>
          it === served
            ? badge("good", t("served now"))
            : isEarlier(it)
              ? muted(t("earlier"))
              : badge("warn", t("not released")),
      ],
      ["", actions],
    ]),
  ];
}

/** @type {View} */
export async function application(query, signal) {
  const { name, label, tab = "values" } = query;
  const place = { application: name, profiles: query.profiles || "default", label };
  const standing = live(signal, async () => {
    /** @type {[Api.Status, Api.Page<Api.Spread>]} */
    const [status, spreads] = await Promise.all([
      get(["status"], { application: name }),
      get(["applications"], { application: name }),
    ]);
    return [
      status.held.map(heldNotice),
      status.rollouts.map((it) =>
        notice(
          it.blocked ? "bad" : "info",
          lines([rolloutBadge(it), " ", unitLink(it.unit)], it.blocked?.reason ?? it.waiting),
        ),
      ),
      spreads.items.map((spread) => h("div", { class: "card" }, bar(spread, status.rollouts))),
    ];
  });
  /** @type {Record<string, () => Promise<Child>>} */
  const parts = {
    instances: () => instanceList({ ...query, application: name }, signal),
    compare: () => compare(place, query),
    history: () => history(place),
  };
  const part = Object.hasOwn(parts, tab) ? parts[tab]() : values(place, query.key);
  const [top, content] = await Promise.all([standing, part.catch((error) => notice("bad", error.message))]);
  return [
    heading(name, t("Application")),
    top,
    tabs(
      [
        ["values", t("Values")],
        ["instances", t("Instances")],
        ["compare", t("Compare")],
        ["history", t("History")],
      ],
      tab,
    ),
    ["values", "history"].includes(tab) &&
      filters(t("Show"), placeFields(place), tab === "values" && field(t("Key"), "key", { value: query.key })),
    content,
  ];
}
