// The switch that marks the tokens which straddle two of a language's lexemes.

import { $, attempt, make, morphChildren, number } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";
import { highlight } from "./grid.js";
import { addOverlay } from "./overlay.js";
import { ask } from "./viewer.js";

const FIRST_LANGUAGE = "Python";

/** @returns {Promise<[name: string, indexes: Set<number>][] | null>} */
async function fetchStraddling() {
  if (!state.lexer || state.mode !== "text") return null;
  const { indexes } = await ask("straddling", { lexer: state.lexer });
  return Object.entries(indexes).map(([name, list]) => [name, new Set(list)]);
}

function show(/** @type {Awaited<ReturnType<typeof fetchStraddling>>} */ columns) {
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
  addOverlay({ keys: ["lexer", "tokenizers"], pauseMs: 0, fetch: fetchStraddling, show });
  watch(["lexer"], () => attempt(showSwitch));
}
