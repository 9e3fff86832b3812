// Editing one configuration, with the server's verdict as one types.

import { may, messageOf, send, session } from "../api.js";
import { fill, h } from "../dom.js";
import { Editor, TYPES } from "../editor.js";
import { button, choice, field, form, valuesOf } from "../forms.js";
import { t } from "../i18n.js";
import { refresh } from "../route.js";
import { muted, notice, row } from "../widgets.js";
import { publish } from "./config-publish.js";

const CHECK_AFTER_MS = 250;

/**
 * Unpublished texts outlast a visit to another page, and a new sign-in. They are never written to the browser's disk.
 * @type {Map<string, {text: string, base: Maybe<Api.Config>}>}
 */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @param {string} dataId */
function typeOf(dataId) {
  const extension = dataId.split(".").at(-1)?.toLowerCase().replace(/^yml$/, "yaml");
  return TYPES.find((type) => type === extension) ?? "text";
}

/**
 * @param {Api.Name} name
 * @param {Maybe<Api.Config>} config
 * @param {AbortSignal} signal
 */
export function editing(name, config, signal) {
  const id = JSON.stringify([session.user, name]);
  const draft = drafts.get(id);
  const base = draft ? draft.base : config;
  const [isWritable, stored] = [config?.writable ?? may("write"), base?.formal?.content ?? ""];
  const verdict = h("div", { "aria-live": "polite" });
  let timer = 0;

  const check = async () => {
    const { text: content, type } = editor;
    if (signal.aborted || !content.trim()) return fill(verdict, null);
    /** @type {Api.Verdict} */
    const { problem, line } = await send("POST", ["check"], { ...name, content, type }).catch((error) => ({
      problem: messageOf(error),
      line: null,
    }));
    if (content !== editor.text || type !== editor.type) return;
    editor.paint(line);
    fill(verdict, problem ? notice("bad", problem) : notice("good", t("No errors.")));
  };
  const changed = () => {
    if (editor.text === stored) drafts.delete(id);
    else drafts.set(id, { text: editor.text, base });
    clearTimeout(timer);
    timer = setTimeout(check, CHECK_AFTER_MS);
  };
  const editor = new Editor(!isWritable, changed);
  editor.type = config?.formal?.type ?? typeOf(name.data_id);
  editor.text = draft?.text ?? stored;
  if (!isWritable) return [editor.element, muted(t("You can read this configuration, but not change it."))];

  const forget = () => {
    drafts.delete(id);
    refresh();
  };
  const audience = field(t("Addresses or tag"), "who", { placeholder: "10.0.0.7,10.0.0.8" });
  const options = form(
    [
      choice(t("Type"), "type", TYPES, editor.type),
      choice(t("Release to"), "to", [
        ["", t("everybody")],
        ["beta", t("some addresses")],
        ["tag", t("clients with a tag")],
      ]),
      audience,
    ],
    row(button(t("Discard"), forget), h("button", { class: "primary" }, t("Preview"))),
    ({ to, who }) => {
      const gray = to === "beta" ? { beta: who } : to === "tag" ? { tag: who } : undefined;
      return publish(
        name,
        base,
        { content: editor.text, type: editor.type, data_key: base?.formal?.data_key, gray },
        forget,
      );
    },
  );
  const follow = () => {
    const { type, to } = valuesOf(options);
    audience.hidden = !to;
    audience.querySelector("input")?.toggleAttribute("required", !!to);
    editor.type = type;
    check();
  };
  options.className = "filters";
  options.onchange = follow;
  follow();
  return [draft && notice("info", t("This is your unpublished draft.")), editor.element, verdict, options];
}
