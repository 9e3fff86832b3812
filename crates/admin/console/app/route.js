// Addresses are `#/page?name=value`, so the console works under any path of a proxy.

/** @param {Fields} fields */
export function queryText(fields) {
  const given = Object.entries(fields).filter(([, value]) => value !== "" && value !== false && value != null);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @param {string} page
 * @param {Fields} query
 */
export const href = (page, query = {}) => `#/${page}${queryText(query)}`;

export function here() {
  const [, page = "", query = ""] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * The present address with some parameters changed.
 * @param {Fields} changes
 */
export const amended = (changes) => href(here().page, { ...here().query, ...changes });

/** Builds the present page again. */
export const refresh = () => void dispatchEvent(new Event("hashchange"));

/** @param {string} address */
export function go(address) {
  if (location.hash === address) refresh();
  else location.hash = address;
}
