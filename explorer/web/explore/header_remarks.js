// The lower part of a column's header: its errors, findings and notes, and its actions.

import { make, number } from "../core/dom.js";
import { state } from "../core/state.js";
import { isRecipe } from "../tokenizers/user_tokenizers.js";

/** @import { Finding, Header } from "./headers.js" */

/** @param {string} label @param {string} does @param {string} name @param {object} [more] */
export const action = (label, does, name, more = {}) =>
  make(
    "button",
    { type: "button", class: "link", "data-do": does, "data-name": name, ...more },
    label,
  );

export function remarks(/** @type {Header} */ head) {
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
  const words = message
    .split(/([ ?])/)
    .map((word) =>
      suggestions.includes(word)
        ? action(word, "replaceColumn", name, { "data-with": word })
        : word,
    );
  return make("p", { class: "problem" }, ...words);
}

export function actions(/** @type {Header} */ head) {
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
