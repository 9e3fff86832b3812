// The only way in which the console makes elements. Nothing is ever parsed as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value !== false && value != null) set(element, name, value === true ? "" : String(value));
  }
  fill(element, children);
  return element;
}

/**
 * Replaces what is in an element.
 * @param {Element} element
 * @param {Child} content
 */
export function fill(element, content) {
  const fragment = document.createDocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child || child === 0) fragment.append(child instanceof Node ? child : String(child));
  };
  add(content);
  element.replaceChildren(fragment);
}

/**
 * Makes `shown` look like `fresh`, and keeps what is alike, with its focus and selection.
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 */
export function morph(shown, fresh) {
  for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (shown.getAttribute(name) !== value) set(shown, name, value);
  shown.onclick = fresh.onclick;
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  after.forEach((node, index) => {
    const old = before[index];
    if (!old) shown.append(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement && old.tagName === node.tagName)
      morph(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  before.slice(after.length).forEach((node) => node.remove());
}

/**
 * The content security policy refuses the `style` attribute, but not the object behind it.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function set(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}
