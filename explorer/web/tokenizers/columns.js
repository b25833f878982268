// Which tokenizers are the columns, and in what order.

import { button, notice } from "../core/dom.js";
import { call, retry } from "../core/server.js";
import { config, state, update, updateDiffering } from "../core/state.js";
import { isDeleted, isOwn } from "./user_tokenizers.js";

/** Columns that the page chose, and may therefore replace. */
let defaults = new Set();
/** @type {string[]} */
const standIns = [];

function defaultColumns() {
  defaults = new Set(config.defaults);
  return config.defaults;
}

/** The columns of a first visit. */
export const firstColumns = () => (config.launched.length ? config.launched : defaultColumns());

/** These columns, without any that were deleted since. There is always at least one. */
export function usableColumns(/** @type {string[]} */ names) {
  const usable = names.filter((name) => !isDeleted(name));
  return usable.length ? usable : firstColumns();
}

export function replaceFailedDefault(/** @type {{name: string, state: string}[]} */ heads) {
  const failed = heads.find(({ name, state }) => state === "unloaded" && defaults.has(name));
  if (!failed) return;
  defaults.delete(failed.name);
  const spare = config.spares.find((name) => !state.tokenizers.includes(name));
  if (!spare) return;
  standIns.push(`${spare} stands in for ${failed.name}`);
  notice("defaults", `${standIns.join(", and ")}, which could not be downloaded.`);
  replaceColumn(failed.name, spare);
}

/** How readily a column makes room: a default first, then the catalogue's, the user's own last. */
function expendability(/** @type {string} */ name) {
  if (isOwn(name)) return 0;
  if (config.defaults.includes(name)) return 3;
  return name in config.catalogue ? 2 : 1;
}

/**
 * Adds columns. If there is no room, the most expendable ones other than `after` go.
 * @param {string[]} names
 * @param {string} [after] the column that they follow, or else the last
 */
export function addColumns(names, after = "") {
  const [before, most] = [state.tokenizers, config.limits.columns];
  const fresh = [...new Set(names)].filter((name) => !before.includes(name));
  const spare = before.filter((name) => name !== after && !names.includes(name));
  spare.sort((a, b) => expendability(a) - expendability(b));
  const surplus = before.length + fresh.length - most;
  const gone = surplus > 0 ? spare.slice(-surplus) : [];
  const kept = before.filter((name) => !gone.includes(name));
  kept.splice(kept.includes(after) ? kept.indexOf(after) + 1 : kept.length, 0, ...fresh);
  update({ tokenizers: kept.slice(0, most) });
  const waiting = kept.slice(most).join(", ");
  const problem = `There are at most ${most} columns. Under + tokenizer, choose: ${waiting}.`;
  notice("surplus", waiting && problem, { problem: true });
  if (!gone.length) return;
  const action = button("Undo", () => {
    const columns = state.tokenizers.filter((name) => !fresh.includes(name));
    for (const name of before.filter((name) => gone.includes(name) && !columns.includes(name)))
      columns.splice(before.indexOf(name), 0, name);
    const tokenizers = usableColumns(columns);
    if (tokenizers.length > most)
      throw new Error(`There are at most ${most} columns. Remove one first.`);
    notice("columns");
    update({ tokenizers });
  });
  const text = `${gone.join(", ")} made room for ${fresh.join(", ")}: there are at most ${most} columns.`;
  notice("columns", text, { action });
}

/** Puts `fresh` in the place of `old`. If `fresh` is a column already, it moves. */
export function replaceColumn(/** @type {string} */ old, /** @type {string} */ fresh) {
  if (old === fresh || !state.tokenizers.includes(old)) return addColumns([fresh]);
  defaults.delete(old);
  const others = state.tokenizers.filter((name) => name !== fresh);
  update({ tokenizers: others.map((name) => (name === old ? fresh : name)) });
}

export function moveColumn(/** @type {string} */ name, /** @type {number} */ index) {
  if (!state.tokenizers.includes(name)) return;
  const names = state.tokenizers.filter((other) => other !== name);
  names.splice(Math.max(index, 0), 0, name);
  updateDiffering({ tokenizers: names });
}

export function removeColumn(/** @type {string} */ name) {
  if (state.tokenizers.length === 1) throw new Error("One column must stay. Add another first.");
  defaults.delete(name);
  update({ tokenizers: state.tokenizers.filter((other) => other !== name) });
}

/**
 * The settings for the columns that a link names. A Hub repo outside the catalogue is only offered.
 * @param {string[]} names
 * @param {string} twoOf the one that is to read two texts
 */
export async function linkedColumns(names, twoOf) {
  const asked = [...new Set(names.map((name) => name.trim().slice(0, 300)).filter(Boolean))];
  const tokenizers = asked.slice(0, config.limits.columns);
  if (asked.length > tokenizers.length) {
    notice(
      "columns",
      `This link names more than ${tokenizers.length} tokenizers. The rest are left out.`,
    );
  }
  const { sources, repos } = await retry(() => call("sources", { tokenizers }));
  const waiting = tokenizers.filter(
    (name, index) => sources[index] === "hub" && !state.tokenizers.includes(name),
  );
  const safe = tokenizers.filter((name) => !waiting.includes(name));
  const shown = safe.length ? safe : defaultColumns();
  const wanted = [...new Set(waiting.map((name) => repos[name]))];
  offerHubColumns(waiting.length ? { tokenizers, waiting, repos: wanted, twoOf, shown } : null);
  return { tokenizers: shown, twoOf: safe.includes(twoOf) ? twoOf : "" };
}

/**
 * Offers a link's columns that need the Hub. The browser's history keeps the offer across a reload.
 * @param {Record<"tokenizers" | "waiting" | "repos" | "shown", string[]> & {twoOf: string} | null} offer
 */
export function offerHubColumns(offer) {
  history.replaceState({ ...history.state, offer }, "");
  if (!offer) return notice("repos");
  const { tokenizers, waiting, repos, twoOf, shown } = offer;
  const withdraw = () => offerHubColumns(null);
  const action = button("Load from the Hub", () => {
    withdraw();
    if (String(state.tokenizers) === String(shown)) update({ tokenizers });
    else addColumns(waiting);
    if (waiting.includes(twoOf)) update({ twoOf });
  });
  notice("repos", `This link also asks for ${repos.join(", ")}.`, { action, onDismiss: withdraw });
}
