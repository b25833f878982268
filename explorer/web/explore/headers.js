// Each column's header: its exact count or why there is none yet, its findings and its actions.
// And the lines above the headers that compare the columns.

import {
  $,
  action,
  all,
  dot,
  make,
  morphChildren,
  number,
  plural,
  withSuggestions,
} from "../core/dom.js";
import { config, state } from "../core/state.js";
import { twoTextsTokenizer } from "../inputs/inputs.js";
import { editedMark } from "../inputs/templates.js";
import { isRecipe } from "../tokenizers/user_tokenizers.js";

// A count that is about to be replaced stays this long, so that typing does not make it flicker.
const GRACE_MS = 100;

/** @typedef {{code: string, severity: string, message: string, fix: string}} Finding */
/**
 * @typedef {object} Header
 * @property {string} name
 * @property {"loading" | "unloaded" | "pending" | "error" | "done"} state
 * @property {string} [message]
 * @property {number} [count]
 * @property {number} [bytes]
 * @property {[characters: number, words: number]} [size] of a plain text
 * @property {string[]} [models] that use this tokenizer, the best known first
 * @property {boolean} [lossy]
 * @property {Record<string, number>} [unusual]
 * @property {string[]} notes
 * @property {string[]} warnings
 * @property {Finding[]} [findings] the same warnings, where checks with codes gave them
 * @property {string[]} [unchecked]
 * @property {string} [assumed]
 * @property {string} [sent_to] the address of the model server that tokenizes this column
 * @property {boolean} [retry] that server is unavailable, and is to be asked again
 * @property {boolean} [reloadable]
 * @property {string[]} [suggestions] names that the message offers in place of a mistyped one
 * @property {boolean} [savable]
 * @property {boolean} [model] whether it has a model that can be asked for its odds
 * @property {string} [transformers] the same model's column as transformers loads it
 * @property {{other: string, index: number | null, line?: number} | null} [versus]
 */

/** @type {Header[]} */
let latest = [];
let grace = 0;
/** @type {Record<"besideCount" | "underSizes", (head: Header) => Node[]>} What odds.js adds. */
export const extras = { besideCount: () => [], underSizes: () => [] };

/** @type {{name: string, look: string, words: string} | null} The last jump, as "3 of 17". */
let place = null;

export function showPlace(/** @type {typeof place} */ reached) {
  const inHeader = reached?.look !== "difference";
  $("#difference-place").textContent = inHeader ? "" : (reached?.words ?? "");
  if (!place && !reached) return;
  place = inHeader ? reached : null;
  redrawHeaders();
}

export function redrawHeaders() {
  // While totals are pending, the next reply redraws the headers.
  if (!grace) drawHeaders(latest);
}

/** Marks every count as unknown, because the input has changed. */
export function markPending() {
  for (const count of all("[data-count]")) delete count.dataset.count;
  grace ||= setTimeout(() => {
    grace = 0;
    drawHeaders(
      latest.map((head) => {
        const { state, count, size, versus, ...lasting } = head;
        const waiting = state === "done" || state === "error" ? "pending" : state;
        return { ...lasting, state: waiting, notes: [], warnings: [], findings: [], unchecked: [] };
      }),
    );
  }, GRACE_MS);
}

export function drawHeaders(/** @type {Header[]} */ heads) {
  const isAwaited = (/** @type {Header} */ { name, state }, /** @type {number} */ column) =>
    state === "pending" && latest[column]?.name === name && latest[column].state !== "loading";
  if (grace && heads.length === latest.length && heads.every(isAwaited)) return;
  clearTimeout(grace);
  [latest, grace] = [heads, 0];
  const parent = $("#heads");
  $("#grid").style.setProperty("--columns", String(heads.length || 1));
  // The headers keep their height while they wait, so the rows under them do not jump.
  const waiting = heads.some((head) => head.state === "pending");
  if (!waiting) parent.style.minHeight = "";
  else parent.style.minHeight ||= `${parent.offsetHeight}px`;
  const fresh = make("div", {}, make("div"), ...heads.map((head, n) => header(head, n, heads)));
  morphChildren(parent, fresh);
  // While it is unknown it keeps its room, so that the switches do not wrap anew.
  const size = textSize(heads.find((head) => head.size));
  $("#text-size").style.visibility = size ? "" : "hidden";
  if (size) $("#text-size").textContent = size;
}

function textSize(/** @type {Header | undefined} */ head) {
  return head?.size ? `${plural(head.size[0], "character")}, ${plural(head.size[1], "word")}` : "";
}

/** @param {Header} head @param {number} column @param {Header[]} heads */
function header(head, column, heads) {
  const { name, models = [] } = head;
  const colour = config.palette[column];
  const dragging = state.mode === "two" ? undefined : { draggable: "true", "data-column": name };
  const edited = editedMark(state.mode === "two" ? twoTextsTokenizer() : name);
  const about = config.catalogue[name] ?? name;
  const tooltip = models.length ? `${about} Used by ${models.join(", ")}.` : about;
  const aside = state.mode === "two" ? textSize(head) : models.slice(0, 2).join(", ");
  const heading = [
    make("span", {}, dot(colour), name),
    edited,
    make("span", { class: "quiet" }, aside),
  ];
  const title = make("h2", { title: tooltip, ...dragging }, ...heading);
  const [count, ...sizes] = totals(head, heads, colour);
  const figures = [count, ...extras.besideCount(head), ...sizes, ...extras.underSizes(head)];
  return make("div", { class: "head" }, title, ...figures, ...remarks(head), actions(head));
}

/** @param {Header} head @param {Header[]} heads @param {string} colour */
function totals(head, heads, colour) {
  const { name, count } = head;
  const total = make("b", { "data-testid": "token-count", "data-tokenizer": name });
  const line = make("div", { class: "total" }, total);
  if (head.state === "pending" || head.state === "loading") {
    total.append("…");
    const doing = head.state === "loading" ? (head.message ?? "") : "counting";
    line.append(make("span", { class: "quiet" }, doing));
  }
  if (count === undefined) return [line];
  total.dataset.count = String(count);
  total.append(number(count));
  const remark = head.lossy
    ? jump("loses text", name, "lost", "flag")
    : [comparedCount(head, heads)];
  line.append(count === 1 ? "token" : "tokens", ...remark);
  const most = Math.max(...heads.map((other) => other.count ?? 0), 1);
  const style = `width: ${(100 * count) / most}%; background: ${colour}`;
  const perToken = count ? `${((head.bytes ?? 0) / count).toFixed(2)} bytes/token` : "";
  const jumps = Object.entries(head.unusual ?? {}).flatMap(([look, n]) => {
    const amount = look === "dropped" ? plural(n, "byte") : number(n);
    return jump(`${amount} ${look === "byte" ? "byte-fallback" : look}`, name, look);
  });
  return [
    line,
    make("div", { class: "bar", style }),
    make("div", { class: "unusual" }, make("span", { class: "quiet" }, perToken), ...jumps),
  ];
}

/**
 * A button that goes to the next place of some kind, and after it how far the jumps have come.
 * @param {string} label @param {string} name @param {string} look
 */
function jump(label, name, look, style = "link") {
  const more = { class: style, "data-look": look, title: "Go to the next one" };
  const button = action(label, "seek", name, more);
  if (place?.name !== name || place.look !== look) return [button];
  return [button, make("b", { class: "place", role: "status" }, place.words)];
}

/** "lowest" or "+12%". A tokenizer that lost text has an unfair count, so it is not compared. */
function comparedCount(/** @type {Header} */ head, /** @type {Header[]} */ heads) {
  const isWhole = (/** @type {Header} */ { lossy, findings = [] }) =>
    !lossy && findings.every(({ code }) => code !== "content-dropped");
  if (!isWhole(head)) return "";
  const fair = heads
    .filter((other) => other.count && isWhole(other))
    .map((other) => other.count ?? 0);
  const waiting = heads.some((other) => other.state === "pending");
  if (!head.count || fair.length < 2 || waiting || ["ids", "two"].includes(state.mode)) return "";
  const extra = (100 * head.count) / Math.min(...fair) - 100;
  if (!extra) return make("strong", { class: "good" }, "lowest");
  return make("strong", {}, `+${extra < 1 ? extra.toPrecision(1) : Math.round(extra)}%`);
}

function remarks(/** @type {Header} */ head) {
  const { name, assumed, versus, findings = [], unchecked = [] } = head;
  const warnings = [...(findings.length ? [] : head.warnings), ...unchecked];
  const lines = [
    ...warnings.map((warning) => make("p", { class: "warning" }, warning)),
    ...head.notes.map((note) => make("p", { class: "quiet" }, note)),
  ];
  // They scroll, so that many findings do not push the tokens out of sight.
  const list = { class: "found", tabindex: "0", role: "group", "aria-label": "Findings" };
  if (findings.length) lines.unshift(make("div", list, ...findings.map(finding)));
  if (head.state === "error" || head.state === "unloaded") lines.unshift(problem(head));
  if (head.sent_to)
    lines.push(make("p", { class: "quiet" }, `Your text is sent to ${head.sent_to}.`));
  if (assumed) {
    const change = action("Change", "editRecipe", name);
    lines.push(make("p", { class: "quiet" }, `Assumed: ${assumed}. `, change));
  }
  if (versus) {
    const { other, index, line } = versus;
    const where = `Ids first differ from ${other} at token ${number((index ?? 0) + 1)}, line ${line}`;
    const link = action(where, "inspect", name, { "data-index": index });
    lines.push(make("p", {}, index === null ? `Same ids as ${other}` : link));
  }
  return lines;
}

function finding(/** @type {Finding} */ { code, severity, message, fix }) {
  const title = make("b", { class: severity === "error" ? "problem" : "warning" }, code);
  const advice = make("span", { class: "quiet" }, fix);
  return make("p", { "data-finding": code, title: severity }, title, ` ${message} `, advice);
}

/** A column's error message, with each suggested name as a button. */
function problem(/** @type {Header} */ { name, message = "", suggestions = [] }) {
  const swap = (/** @type {string} */ meant) =>
    action(meant, "replaceColumn", name, { "data-with": meant });
  return make("p", { class: "problem" }, ...withSuggestions(message, suggestions, swap));
}

function actions(/** @type {Header} */ head) {
  const { name, transformers } = head;
  const links = [];
  if (head.state === "pending" || "count" in head) links.push(action("Copy ids", "copyIds", name));
  if (isRecipe(name)) links.push(action("Edit", "editRecipe", name));
  if (head.savable) {
    const title = "Save it as a folder that transformers loads";
    links.push(action("Download", "saveTokenizer", name, { title }));
  }
  if (transformers && !state.tokenizers.includes(transformers)) {
    const title = "Add a column with what transformers makes of this model";
    links.push(action("+ transformers", "addColumn", transformers, { "data-after": name, title }));
  }
  if (head.reloadable && head.state !== "loading")
    links.push(action(head.state === "unloaded" ? "Try again" : "Reload", "reload", name));
  return make("div", { class: "offers" }, ...links);
}

/** @typedef {{summary: string, cause: string, name?: string, index?: number}} Divergence */
/** @typedef {{agreement?: number, differences?: number, divergence?: Divergence}} Summary */

export function drawSummary(/** @type {Summary} */ { agreement, differences = 0, divergence }) {
  $("#stepper").hidden = agreement === undefined;
  if (agreement !== undefined) {
    $("#agreement").textContent =
      `${Math.floor(100 * agreement)}% of boundaries agree; they differ in ${plural(differences, "place")}`;
  }
  morphChildren($("#divergence"), make("p", {}, ...(divergence ? sentences(divergence) : [])));
}

function sentences(/** @type {Divergence} */ { summary, cause, name, index }) {
  const parts = [`${summary} `, make("b", {}, cause), " "];
  if (!name) return parts;
  const jump = action("Go to the first difference", "inspect", name, { "data-index": index });
  return [...parts, jump];
}
