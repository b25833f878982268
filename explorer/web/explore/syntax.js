// The switch that marks the tokens which straddle two of a language's lexemes.

import { $, attempt, make, number } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import { highlight } from "./grid.js";
import { ask, events } from "./viewer.js";

const FIRST_LANGUAGE = "Python";

/** @type {Set<number>[] | null} By column, the indexes of the marked tokens. */
let marked = null;
/** @type {Promise<unknown> | null} */
let asking = null;

function paint() {
  const current = marked;
  if (current) highlight("straddles", ({ column, index }) => current[column]?.has(index ?? -1));
}

function clear() {
  asking = null;
  if (!marked) return;
  marked = null;
  highlight("straddles", null);
  $("#straddling").textContent = "";
}

async function mark() {
  const asked = ask("straddling", { lexer: state.lexer });
  asking = asked;
  const { indexes } = await asked.catch((error) => {
    // The page recovers by itself from an error with no message, so that one is retried.
    if (asking === asked && !error.message) asking = null;
    throw error;
  });
  if (asking !== asked) return;
  marked = state.tokenizers.map((name) => new Set(indexes[name]));
  const counts = Object.keys(indexes).map((name) => `${name} ${number(indexes[name].length)}`);
  $("#straddling").textContent =
    `Marked tokens hold parts of two ${state.lexer} lexemes, such as a bracket and a name: ${counts.join(", ")}.`;
  paint();
}

function markIfWanted() {
  if (state.lexer && state.mode === "text" && !asking) attempt(mark);
}

async function showSwitch() {
  const choice = $("#lexer", "select");
  $("#across-syntax", "input").checked = Boolean(state.lexer);
  choice.hidden = !state.lexer;
  if (state.lexer && !choice.length) {
    const { names } = await call("lexers");
    choice.replaceChildren(...names.map((/** @type {string} */ name) => make("option", {}, name)));
  }
  if (state.lexer) choice.value = state.lexer;
}

export function connectSyntax() {
  const [box, choice] = [$("#across-syntax", "input"), $("#lexer", "select")];
  box.onchange = () => update({ lexer: box.checked ? choice.value || FIRST_LANGUAGE : "" });
  choice.onchange = () => update({ lexer: choice.value });
  watch(["lexer", "tokenizers"], clear);
  watch(["lexer"], () => {
    attempt(showSwitch);
    markIfWanted();
  });
  events.addEventListener("input", clear);
  events.addEventListener("drawn", paint);
  events.addEventListener("settled", markIfWanted);
}
