// Overlays are marks on the drawn tokens, which are fetched once the input has settled. Here are the
// findings about the text, and the tokens that straddle two of a language's lexemes.

import { $, all, attempt, make, morphChildren, number, setOptions } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import { highlight } from "./grid.js";
import { overlap } from "./pointing.js";
import { ask, events } from "./viewer.js";

/**
 * @param {object} overlay
 * @param {Parameters<typeof watch>[0]} overlay.keys the settings that outdate it, as an edit does
 * @param {number} overlay.pauseMs how long typing must have paused before it is fetched
 * @param {() => Promise<any>} overlay.fetch
 * @param {(reply: any) => void} overlay.show draws the marks, or with null removes them
 */
function addOverlay({ keys, pauseMs, fetch, show }) {
  let [reply, timer] = [null, 0];
  async function load() {
    const asked = timer;
    const fetched = await fetch().catch((error) => {
      // The page recovers by itself from an error with no message, so that one is retried.
      if (timer === asked && !error.message) timer = 0;
      throw error;
    });
    if (timer !== asked) return;
    reply = fetched;
    show(reply);
  }
  function clear() {
    clearTimeout(timer);
    if (reply) show(null);
    [reply, timer] = [null, 0];
  }
  watch(keys, clear);
  events.addEventListener("input", clear);
  events.addEventListener("drawn", () => reply && show(reply));
  events.addEventListener("settled", () => {
    timer ||= setTimeout(() => attempt(load), pauseMs);
  });
}

/** @typedef {Record<string, [start: number, end: number, message: string][]>} Marks by column */

function showFindings(/** @type {{html: string, marks: Marks} | null} */ reply) {
  // After a scroll the list is there already, and its opened findings must stay open.
  if (!reply || !$("#findings").firstChild) $("#findings").innerHTML = reply?.html ?? "";
  for (const token of all("#rows .flagged")) token.removeAttribute("title");
  if (!reply || !Object.keys(reply.marks).length) return highlight("flagged", null);
  highlight("flagged", (where, token) => {
    const own = reply.marks[state.tokenizers[where.column]];
    const mark = own?.find?.(([start, end]) => overlap(where, { start, end }));
    if (mark) token.title = mark[2];
    return mark;
  });
}

const FIRST_LANGUAGE = "Python";

/** @returns {Promise<[name: string, indexes: Set<number>][] | null>} */
async function fetchStraddling() {
  if (!state.lexer || state.mode !== "text") return null;
  const { indexes } = await ask("straddling", { lexer: state.lexer });
  return Object.entries(indexes).map(([name, list]) => [name, new Set(list)]);
}

function showStraddling(/** @type {Awaited<ReturnType<typeof fetchStraddling>>} */ columns) {
  const marked = new Map(columns);
  const counts = [...marked].map(([name, { size }]) => `${name} ${number(size)}`).join(", ");
  const text = `Marked tokens hold parts of two ${state.lexer} lexemes, such as a bracket and a name: ${counts}.`;
  morphChildren($("#straddling"), make("p", {}, columns ? text : ""));
  highlight(
    "straddles",
    columns && ((at) => marked.get(state.tokenizers[at.column])?.has(at.index ?? -1)),
  );
}

async function showSwitch() {
  const choice = $("#lexer", "select");
  $("#across-syntax", "input").checked = Boolean(state.lexer);
  choice.hidden = !state.lexer;
  if (state.lexer && !choice.length) setOptions(choice, (await call("lexers")).names);
  if (state.lexer) choice.value = state.lexer;
}

export function connectOverlays() {
  addOverlay({
    keys: ["tokenizers"],
    pauseMs: 500,
    fetch: () => ask("findings"),
    show: showFindings,
  });
  const [box, choice] = [$("#across-syntax", "input"), $("#lexer", "select")];
  box.onchange = () => update({ lexer: box.checked ? choice.value || FIRST_LANGUAGE : "" });
  choice.onchange = () => update({ lexer: choice.value });
  addOverlay({
    keys: ["lexer", "tokenizers"],
    pauseMs: 0,
    fetch: fetchStraddling,
    show: showStraddling,
  });
  watch(["lexer"], () => attempt(showSwitch));
}
