// Parts of a page that keep themselves up to date.

import { messageOf } from "./api.js";
import { h, morph } from "./dom.js";
import { t } from "./i18n.js";
import { notice } from "./widgets.js";

const PAUSE_MS = 1000;
/** A slow answer is asked for less often, so that an open tab takes a bounded share of the server. */
const PAUSE_PER_WORK = 8;

/**
 * Builds some content now, and again until `signal` fires. What can no longer be loaded is marked as old.
 * @param {AbortSignal} signal
 * @param {() => Promise<Child>} build
 */
export async function live(signal, build) {
  const [shown, warning] = [h("div", { class: "stack" }, await build()), h("div")];
  const follow = async () => {
    const start = performance.now();
    if (signal.aborted) return;
    if (!document.hidden) {
      try {
        const fresh = h("div", { class: "stack" }, await build());
        if (signal.aborted) return;
        morph(shown, fresh);
        morph(warning, h("div"));
      } catch (error) {
        shown.classList.add("outdated");
        morph(warning, h("div", {}, notice("bad", t("This is no longer up to date: {0}", messageOf(error)))));
      }
    }
    setTimeout(follow, Math.max(PAUSE_MS, (performance.now() - start) * PAUSE_PER_WORK));
  };
  setTimeout(follow, PAUSE_MS);
  return [warning, shown];
}
