// A text area with coloured text behind it, so that typing, undo and input methods are the browser's own.

import { fill, h } from "./dom.js";
import { t } from "./i18n.js";

/** Above this, colouring each keystroke would be felt. */
const MAX_COLOURED = 100_000;
const MAX_COLOURED_LINE = 2000;

const STRING = String.raw`(?<string>"(?:[^"\\]|\\.)*"|'[^']*')`;
const SCALAR = String.raw`(?<number>(?<![\w.-])(?:-?\d[\d_.]*|true|false|null)(?![\w.-]))|(?<mark>\$\{[^}]*\}|\{cipher\})`;
const COMMENT = String.raw`(?<comment>(?<!\S)#.*)`;
const MARKUP = String.raw`(?<comment><!--.*?-->)|(?<key><[/?]?[\w:.-]+|[/?]?>)|${STRING}`;

/** By type. Each group is named after its class. */
const GRAMMARS = new Map(
  Object.entries({
    yaml: String.raw`${COMMENT}|(?<key>^---|(?<=^[\s-]*)[^\s#'"-][^:#]*(?=:(?:\s|$)))|${STRING}|${SCALAR}`,
    properties: String.raw`(?<comment>^\s*[#!].*)|(?<key>^\s*[^\s=:]+)|${SCALAR}`,
    toml: String.raw`${COMMENT}|(?<key>^\s*\[.*\]|^\s*[\w.-]+(?=\s*=))|${STRING}|${SCALAR}`,
    json: String.raw`(?<key>"(?:[^"\\]|\\.)*"(?=\s*:))|${STRING}|${SCALAR}`,
    xml: MARKUP,
    html: MARKUP,
  }).map(([type, source]) => [type, new RegExp(source, "g")]),
);

export const TYPES = [...GRAMMARS.keys(), "text"];

/**
 * @param {string} line
 * @param {string} type
 */
function colour(line, type) {
  const grammar = GRAMMARS.get(type);
  if (!grammar || line.length > MAX_COLOURED_LINE) return line;
  const parts = [];
  let done = 0;
  for (const match of line.matchAll(grammar)) {
    const [name] = Object.entries(match.groups ?? {}).find(([, text]) => text !== undefined) ?? [];
    parts.push(line.slice(done, match.index), h("span", { class: name }, match[0]));
    done = match.index + match[0].length;
  }
  return [parts, line.slice(done)];
}

export class Editor {
  #input = h("textarea", { spellcheck: "false", autocapitalize: "off", wrap: "off", "aria-label": t("Content") });
  #behind = h("pre", { "aria-hidden": "true" });
  /** A text area forgets which line ends it was given. */
  #lineEnd = "\n";
  element = h("div", { class: "editor" }, h("div", {}, this.#behind, this.#input));
  type = "text";

  /**
   * @param {boolean} readOnly
   * @param {() => void} onInput
   */
  constructor(readOnly, onInput) {
    this.#input.readOnly = readOnly;
    this.#input.oninput = () => {
      this.paint();
      onInput();
    };
  }

  get text() {
    return this.#input.value.replaceAll("\n", this.#lineEnd);
  }

  set text(text) {
    this.#lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
    this.#input.value = text;
    this.paint();
  }

  /** @param {Maybe<number>} faulty the line to mark */
  paint(faulty = null) {
    const text = this.#input.value;
    const isPlain = this.element.classList.toggle("large", text.length > MAX_COLOURED);
    const lines = isPlain ? [] : text.split("\n");
    fill(
      this.#behind,
      lines.map((line, index) => h("div", { class: index + 1 === faulty && "faulty" }, colour(line, this.type))),
    );
  }
}
