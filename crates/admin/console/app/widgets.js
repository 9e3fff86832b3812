// The parts that pages are made of.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import { amended, here } from "./route.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

export const PAGE = 50;

/**
 * @param {string} title
 * @param {Child} [subtitle]
 * @param {Child[]} actions
 */
export const heading = (title, subtitle, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), subtitle && h("p", {}, subtitle)),
    row(...actions),
  );

/** @param {Child[]} items */
export const row = (...items) => h("div", { class: "row" }, items);

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const section = (title, ...content) => h("section", { "aria-label": title }, h("h2", {}, title), content);

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export const notice = (tone, ...content) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, content);

/** @param {Child[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @param {Child[]} content */
export const code = (...content) => h("code", {}, content);

/** @param {Child[]} items one beneath the other */
export const lines = (...items) => items.filter(Boolean).map((item) => h("div", {}, item));

/**
 * @param {string} address
 * @param {Child} content
 */
export const link = (address, content) => h("a", { href: address }, content);

/** @param {string} text a commit id or a checksum is cut as people quote it */
export const short = (text) => (text.includes("@") ? text : text.slice(0, 8));

/** @param {Maybe<string>} text */
export const version = (text) => (text ? h("code", { title: text, class: "version" }, short(text)) : muted("–"));

/** @param {Child[]} content */
export const empty = (...content) => h("div", { class: "empty" }, lines(...content));

/**
 * On a narrow screen each row becomes a card.
 * @template T
 * @param {T[]} items
 * @param {[string, (item: T) => Child][]} columns one without a title holds actions
 * @param {Child[]} whenEmpty
 */
export function table(items, columns, ...whenEmpty) {
  if (!items.length) return empty(...whenEmpty);
  const head = h(
    "tr",
    {},
    columns.map(([title]) => (title ? h("th", { scope: "col" }, title) : h("td"))),
  );
  /** @param {T} item */
  const cells = (item) =>
    columns.map(([title, show]) =>
      h("td", title ? { "data-title": title } : { class: "actions" }, h("div", {}, show(item))),
    );
  return h(
    "table",
    {},
    h("thead", {}, head),
    h(
      "tbody",
      {},
      items.map((item) => h("tr", {}, cells(item))),
    ),
  );
}

/**
 * The paging that the address asks for.
 * @param {string} parameter
 */
export const paging = (parameter = "offset") => ({
  offset: Math.max(0, parseInt(here().query[parameter]) || 0),
  limit: PAGE,
});

/**
 * Cuts the present page out of a list that is at hand.
 * @template T
 * @param {T[]} all
 * @returns {Api.Page<T>}
 */
export function cut(all, size = PAGE) {
  const { offset } = paging();
  return {
    items: all.slice(offset, offset + size),
    total: all.length,
    next: offset + size < all.length ? offset + size : null,
  };
}

/**
 * Where the total is unknown, `next` is a cursor, and the way back leads to the start.
 * @param {{items: unknown[], total: Maybe<number>, next: Maybe<number | string>}} page
 */
export function pager({ items, total, next }, parameter = "offset", size = PAGE) {
  const [isFirst, { offset }] = [!here().query[parameter], paging(parameter)];
  if (isFirst && next === null) return null;
  /** @type {(text: string, to: Fields[string]) => Child} */
  const turn = (text, to) => h("a", { class: "button", href: amended({ [parameter]: to }) }, text);
  return h(
    "nav",
    { class: "pager", "aria-label": t("Pages") },
    total !== null && items.length > 0 && muted(t("{0}–{1} of {2}", offset + 1, offset + items.length, total)),
    !isFirst && (total === null ? turn(t("First"), null) : turn(t("Previous"), Math.max(0, offset - size) || null)),
    next !== null && turn(t("Next"), next),
  );
}

/**
 * @param {[string, string][]} all the parameter `tab` and the title of each
 * @param {string} chosen
 */
export const tabs = (all, chosen) =>
  h(
    "nav",
    { class: "tabs", "aria-label": t("Sections") },
    all.map(([tab, title]) =>
      h("a", { href: amended({ tab, offset: null, after: null }), "aria-current": tab === chosen && "page" }, title),
    ),
  );
