// English is written in the code, and Chinese is looked up by it.

import { zh } from "./zh.js";

export const language = (localStorage.getItem("language") ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";

/**
 * @param {string} english with `{0}`, `{1}` for the values
 * @param {(string | number)[]} values
 */
export function t(english, ...values) {
  const text = language === "en" ? english : (zh[english] ?? english);
  return text.replace(/\{(\d)\}/g, (_, index) => values[index].toLocaleString(language));
}

/** @param {number} milliseconds since 1970 */
export const time = (milliseconds) =>
  new Date(milliseconds).toLocaleString(language, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 120) return t("{0} s", seconds);
  if (seconds < 7200) return t("{0} min", Math.floor(seconds / 60));
  return seconds < 172_800 ? t("{0} h", Math.floor(seconds / 3600)) : t("{0} days", Math.floor(seconds / 86_400));
}
