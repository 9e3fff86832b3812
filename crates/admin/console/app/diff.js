// The lines that differ between two texts.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import { empty } from "./widgets.js";

const CONTEXT = 3;
/** Beyond this, the changed middle is shown as replaced whole. */
const MAX_CELLS = 16_000_000;
const MAX_SHOWN = 3000;

/** @typedef {{sign: " " | "-" | "+", text: string}} Line */

/**
 * By the longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 * @returns {Line[]}
 */
function compare(a, b) {
  let [start, end] = [0, 0];
  const most = Math.min(a.length, b.length);
  while (start < most && a[start] === b[start]) start++;
  while (end < most - start && a.at(-1 - end) === b.at(-1 - end)) end++;
  const [old, fresh] = [a.slice(start, a.length - end), b.slice(start, b.length - end)];
  const width = fresh.length + 1;
  const common = (old.length + 1) * width <= MAX_CELLS ? new Uint16Array((old.length + 1) * width) : null;
  for (let i = old.length - 1; common && i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = old[i] === fresh[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  /** @type {(text: string) => Line} */
  const same = (text) => ({ sign: " ", text });
  const all = a.slice(0, start).map(same);
  for (let [i, j] = [0, 0]; i < old.length || j < fresh.length;) {
    const at = i * width + j;
    if (common && old[i] === fresh[j]) all.push(same(old[(j++, i++)]));
    else if (i < old.length && (!common || j === fresh.length || common[at + width] >= common[at + 1]))
      all.push({ sign: "-", text: old[i++] });
    else all.push({ sign: "+", text: fresh[j++] });
  }
  return all.concat(a.slice(a.length - end).map(same));
}

/**
 * @param {string} before
 * @param {string} after
 */
export function diff(before, after) {
  if (before === after) return empty(t("No differences."));
  const [a, b] = [before, after].map((text) => (text ? text.split("\n") : []));
  const all = compare(a, b);
  const rows = [];
  let [old, fresh, isGap] = [0, 0, false];
  for (const [index, { sign, text }] of all.entries()) {
    const numbers = [sign === "+" ? "" : ++old, sign === "-" ? "" : ++fresh];
    const isNear = all.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((line) => line.sign !== " ");
    const tag = sign === "+" ? "ins" : sign === "-" ? "del" : "div";
    if (isNear)
      rows.push(
        h(
          tag,
          {},
          numbers.map((number) => h("i", {}, number)),
          h("span", {}, `${sign} ${text}`),
        ),
      );
    else if (!isGap) rows.push(h("div", { class: "gap" }, "⋯"));
    isGap = !isNear;
    if (rows.length > MAX_SHOWN) {
      rows.push(h("div", { class: "gap" }, t("Further differences are not shown.")));
      break;
    }
  }
  return h("div", { class: "diff", tabindex: 0, role: "group", "aria-label": t("Differences") }, rows);
}
