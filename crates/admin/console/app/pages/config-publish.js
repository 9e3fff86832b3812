// The look before a write: what changes, who gets it, and whether somebody else was quicker.

import { ApiError, get, send, unless } from "../api.js";
import { diff } from "../diff.js";
import { h } from "../dom.js";
import { instanceTable } from "../fleet.js";
import { dialog, toast } from "../forms.js";
import { t } from "../i18n.js";
import { muted, notice, section } from "../widgets.js";

const READERS_SHOWN = 20;

/** @typedef {{content: string, type: string, data_key?: string, gray?: Api.Gray}} Change */

/** @param {Api.Name} name */
export const pathOf = ({ namespace, group, data_id }) => ["configs", namespace, group, data_id];

/** @param {Maybe<Api.Gray> | undefined} gray */
export const grayName = (gray) => (!gray ? "" : gray.tag ? `tag_${gray.tag}` : "beta");

/**
 * @param {Api.Name} name
 * @param {Partial<Api.Gray>} audience
 */
export async function readers(name, audience) {
  /** @type {Api.Readers} */
  const { total, caught_up, instances } = await get([...pathOf(name), "instances"], {
    ...audience,
    limit: READERS_SHOWN,
  });
  return section(
    t("Affected instances"),
    total > 0 && muted(t("{0} of {1} instances have caught up.", caught_up, total)),
    instanceTable(instances, t("No known instance reads it.")),
    total > instances.length && muted(t("And {0} more.", total - instances.length)),
  );
}

/**
 * @param {Maybe<Api.Config>} config
 * @param {Api.Gray} [gray]
 * @returns {string} what that audience has
 */
const textOf = (config, gray) =>
  (config?.grays.find((it) => grayName(it.gray) === grayName(gray)) ?? config?.formal)?.content ?? "";

/**
 * Writes only over the revision that the user has seen.
 * @param {Api.Name} name
 * @param {Maybe<Api.Config>} base what the change started from
 * @param {Change} change
 * @param {() => unknown} done
 * @returns {Promise<void>}
 */
export async function publish(name, base, change, done) {
  /** @type {() => Promise<Maybe<Api.Config>>} */
  const read = () => get(pathOf(name)).catch(unless(404));
  /** @param {Maybe<Api.Config>} now */
  const isConflict = (now) => now?.revision !== base?.revision;
  /** @param {Maybe<Api.Config>} now */
  const showConflict = (now) =>
    dialog(
      t("Somebody else has changed it"),
      [
        notice("warn", t("Nothing was published. To keep their change too, cancel and add it to your text.")),
        h("h3", {}, t("Their change")),
        diff(textOf(base, change.gray), textOf(now, change.gray)),
      ],
      { verb: t("Compare mine with theirs"), action: () => publish(name, now, change, done) },
    );
  const action = async () => {
    try {
      await send("POST", ["commits"], { put: [{ ...name, ...change, if_revision: base?.revision ?? 0 }] });
    } catch (error) {
      const now = error instanceof ApiError && error.status === 409 ? await read() : base;
      if (isConflict(now)) return showConflict(now);
      throw error;
    }
    toast(t("Published."));
    await done();
  };
  const [now, affected] = await Promise.all([read(), readers(name, change.gray ?? {})]);
  if (isConflict(now)) return showConflict(now);
  dialog(t("Publish {0}", name.data_id), [diff(textOf(base, change.gray), change.content), affected], {
    verb: t("Publish"),
    action,
  });
}
