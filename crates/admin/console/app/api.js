// Calls to the JSON API, which is all that the console knows of the server.

import { t } from "./i18n.js";
import { queryText } from "./route.js";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @type {Api.Session} */
export const session = { user: "", rights: [], csrf: null, authentication: true };

/**
 * Whether the user has a right anywhere. It only hides what is of no use: the server decides.
 * @param {"write" | "decrypt" | "administer"} right
 */
export const may = (right) => session.rights.includes(right);

/**
 * @param {string} method
 * @param {string[]} path
 * @param {Fields} query
 * @param {unknown} [body]
 */
export async function request(method, path, query, body) {
  const headers = new Headers({ "x-csrf-token": session.csrf ?? "none" });
  if (body !== undefined)
    headers.set("content-type", body instanceof Blob ? "application/octet-stream" : "application/json");
  const url = `api/v1/${path.map(encodeURIComponent).join("/")}${queryText(query)}`;
  const response = await fetch(url, {
    method,
    headers,
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, t("The server does not answer."));
  });
  if (response.ok) return response;
  if (response.status === 401 && !["session", "sign-in"].includes(path[0])) dispatchEvent(new Event("signed-out"));
  const failure = await response.json().catch(() => ({ message: `HTTP ${response.status}` }));
  throw new ApiError(response.status, failure.message);
}

/**
 * @template T
 * @param {string} method
 * @param {string[]} path
 * @param {unknown} [body]
 * @param {Fields} query
 * @returns {Promise<T>}
 */
export async function send(method, path, body, query = {}) {
  const text = await (await request(method, path, query, body)).text();
  return JSON.parse(text || "null");
}

/**
 * @template T
 * @param {string[]} path
 * @param {Fields} query
 * @returns {Promise<T>}
 */
export const get = (path, query = {}) => send("GET", path, undefined, query);

/**
 * For `catch`: turns the given statuses into `null`.
 * @param {number[]} statuses
 */
export const unless =
  (...statuses) =>
  (/** @type {unknown} */ error) => {
    if (error instanceof ApiError && statuses.includes(error.status)) return null;
    throw error;
  };

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
