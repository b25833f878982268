// Each column's header: its exact count, or why there is none yet.

import { $, all, dot, make, morphChildren, number } from "../core/dom.js";
import { config, state } from "../core/state.js";

// A count that is about to be replaced stays this long, so that typing does not make it flicker.
const GRACE_MS = 100;

/**
 * @typedef {object} Head
 * @property {string} name
 * @property {"loading" | "unloaded" | "pending" | "error" | "done"} state
 * @property {string} [message]
 * @property {number} [count]
 * @property {number} [bytes]
 * @property {boolean} [lossy]
 * @property {Record<string, number>} [unusual]
 * @property {string[]} notes
 * @property {string[]} warnings
 * @property {string} [assumed]
 * @property {boolean} [reloadable]
 * @property {{other: string, index: number | null, line?: number} | null} [versus]
 */

/** @type {Record<string, string>} */
const LOOK_NAMES = { byte: "byte-fallback", dropped: "bytes dropped" };
/** @type {Head[]} */
let latest = [];
let grace = 0;

/** The input has changed, so no total is known. */
export function markPending() {
  for (const count of all("[data-count]")) delete count.dataset.count;
  grace ||= setTimeout(() => {
    drawHeads(
      latest.map(({ name, state, message, reloadable }) => {
        const waiting = state === "done" || state === "error" ? "pending" : state;
        return { name, state: waiting, message, reloadable, notes: [], warnings: [] };
      }),
    );
  }, GRACE_MS);
}

export function drawHeads(/** @type {Head[]} */ heads) {
  clearTimeout(grace);
  [latest, grace] = [heads, 0];
  const parent = $("#heads");
  $("#grid").style.setProperty("--columns", String(heads.length || 1));
  // The headers keep their height while they wait, so the rows under them do not jump.
  const waiting = heads.some((head) => head.state === "pending");
  parent.style.minHeight = waiting ? `${parent.offsetHeight}px` : "";
  const fresh = make("div", {}, make("div"), ...heads.map((head, n) => header(head, n, heads)));
  morphChildren(parent, fresh);
}

/** @param {Head} head @param {number} column @param {Head[]} heads */
function header(head, column, heads) {
  const { name, count } = head;
  const colour = config.palette[column];
  const action = (/** @type {string} */ label, /** @type {string} */ act, more = {}) =>
    make(
      "button",
      { type: "button", class: "link", "data-do": act, "data-name": name, ...more },
      label,
    );
  const title = make("h2", { title: config.catalogue[name] ?? name }, dot(colour), name);
  const element = make("div", { class: "head" }, title);

  const total = make("b", { "data-testid": "token-count", "data-tokenizer": name });
  const line = make("div", { class: "total" }, total);
  element.append(line);
  if (count !== undefined) {
    total.dataset.count = String(count);
    total.append(number(count));
    const perToken = count ? `${((head.bytes ?? 0) / count).toFixed(2)} bytes/token` : "";
    line.append(count === 1 ? "token" : "tokens", standing(head, heads));
    const most = Math.max(...heads.map((other) => other.count ?? 0), 1);
    const style = `width: ${(100 * count) / most}%; background: ${colour}`;
    const jumps = Object.entries(head.unusual ?? {}).map(([look, n]) =>
      action(`${number(n)} ${LOOK_NAMES[look] ?? look}`, "seek", {
        "data-look": look,
        title: "Go to the next one",
      }),
    );
    if (state.showIds) jumps.push(action("copy ids", "copyIds"));
    element.append(
      make("div", { class: "bar", style }),
      make("div", { class: "unusual" }, make("span", { class: "quiet" }, perToken), ...jumps),
    );
  } else if (head.state === "pending" || head.state === "loading") {
    total.append("…");
    line.append(
      make(
        "span",
        { class: "quiet" },
        head.state === "loading" ? (head.message ?? "") : "counting",
      ),
    );
  } else if (head.message) element.append(make("p", { class: "problem" }, head.message));

  for (const note of head.notes) element.append(make("p", { class: "quiet" }, note));
  for (const warning of head.warnings) element.append(make("p", { class: "warning" }, warning));
  if (head.assumed) {
    element.append(
      make("p", { class: "quiet" }, `Assumed: ${head.assumed}. `, action("Change", "editRecipe")),
    );
  }
  if (head.versus) {
    const { other, index, line: at } = head.versus;
    const where = `Ids first differ from ${other} at token ${number((index ?? 0) + 1)}, line ${at}`;
    const said =
      index === null ? `Same ids as ${other}` : action(where, "inspect", { "data-index": index });
    element.append(make("p", {}, said));
  }
  if (head.reloadable && head.state !== "loading") {
    element.append(action(head.state === "unloaded" ? "Try again" : "Reload", "reload"));
  }
  return element;
}

/** A tokenizer that lost text has an unfair count, so it is left out of the comparison. */
function standing(/** @type {Head} */ head, /** @type {Head[]} */ heads) {
  if (head.lossy) return make("span", { class: "flag" }, "loses text");
  const fair = heads
    .filter((other) => other.count && !other.lossy)
    .map((other) => other.count ?? 0);
  const waiting = heads.some((other) => other.state === "pending");
  if (!head.count || fair.length < 2 || waiting || state.mode === "ids") return "";
  const extra = (100 * head.count) / Math.min(...fair) - 100;
  if (!extra) return make("strong", { class: "good" }, "lowest");
  return make("strong", {}, `+${extra < 1 ? extra.toPrecision(1) : Math.round(extra)}%`);
}
