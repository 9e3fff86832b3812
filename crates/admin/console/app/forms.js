// Buttons, fields and dialogs.

import { messageOf } from "./api.js";
import { fill, h } from "./dom.js";
import { t } from "./i18n.js";
import { amended, go } from "./route.js";
import { notice, row } from "./widgets.js";

/** @typedef {Record<string, string>} Values */

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
export function toast(text, tone = "good") {
  const shown = toasts.appendChild(notice(tone, text));
  setTimeout(() => shown.remove(), tone === "bad" ? 12_000 : 4000);
}

/**
 * A button that runs once at a time, and tells of a failure.
 * @param {string} text
 * @param {() => unknown} action
 * @param {"" | "primary" | "danger" | "quiet"} kind
 */
export function button(text, action, kind = "") {
  const guarded = once(action, (error) => toast(messageOf(error), "bad"));
  return h("button", { type: "button", class: kind, onclick: guarded }, text);
}

/**
 * @param {string} title
 * @param {string} name
 * @param {Fields} attributes
 */
export const field = (title, name, attributes = {}) =>
  h(
    "label",
    {},
    h("span", {}, title),
    h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes }),
  );

/**
 * A field of several lines.
 * @param {string} title
 * @param {string} name
 * @param {string[]} items
 * @param {string} placeholder
 */
export const listField = (title, name, items, placeholder) =>
  h(
    "label",
    {},
    h("span", {}, title),
    h("textarea", { name, rows: 3, placeholder, spellcheck: "false" }, items.join("\n")),
  );

/** @param {string} text what a `listField` holds */
export const listOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/**
 * @param {string} title
 * @param {string} name
 * @param {(string | [string, string])[]} options a value, or a value and its title
 * @param {string} [chosen]
 */
export function choice(title, name, options, chosen) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const items = pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label", {}, h("span", {}, title), h("select", { name, "aria-label": title }, items));
}

/** @param {HTMLFormElement} element */
export const valuesOf = (element) =>
  Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)]));

/**
 * A form that shows its own failure.
 * @param {Child} content
 * @param {Child} buttons
 * @param {(values: Values) => unknown} action
 */
export function form(content, buttons, action) {
  const problem = h("div");
  const submit = once(
    () => action(valuesOf(element)),
    (error) => fill(problem, notice("bad", messageOf(error))),
  );
  /** @type {HTMLFormElement} */
  const element = h("form", { onsubmit: (event) => (event.preventDefault(), submit()) }, content, problem, buttons);
  return element;
}

/**
 * Fields that put their values in the address.
 * @param {string} verb
 * @param {Child[]} fields
 */
export function filters(verb, ...fields) {
  const element = form(fields, h("button", {}, verb), (values) =>
    go(amended({ ...values, offset: null, after: null })),
  );
  element.className = "filters";
  return element;
}

/**
 * A modal dialog. With a `verb`, it stays open until `action` succeeds.
 * @param {string} title
 * @param {Child} content
 * @param {{verb: string, action: (values: Values) => unknown, danger?: boolean}} [submit]
 */
export function dialog(title, content, submit) {
  const buttons = row(
    button(submit ? t("Cancel") : t("Close"), () => element.close()),
    submit && h("button", { class: submit.danger ? "danger" : "primary" }, submit.verb),
  );
  const body = form(content, buttons, async (values) => {
    await submit?.action(values);
    element.close();
  });
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", {}, title), body);
  document.body.appendChild(element).showModal();
}

/**
 * Shows a password or a token, which the server will not give again.
 * @param {string} title
 * @param {string} secret
 */
export const showOnce = (title, secret) =>
  dialog(title, [
    h("p", {}, t("Copy it now. It is not shown again.")),
    h("pre", { class: "secret", tabindex: 0 }, secret),
  ]);

/**
 * @param {() => unknown} action
 * @param {(error: unknown) => void} report
 */
function once(action, report) {
  let isRunning = false;
  return async () => {
    if (isRunning) return;
    isRunning = true;
    try {
      await action();
    } catch (error) {
      report(error);
    }
    isRunning = false;
  };
}
