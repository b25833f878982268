// The choice between sets of fill-in-the-middle markers. It shows only where there is one.

import { $, attempt, make } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, update, watch } from "../core/state.js";

const choice = () => $("#markers select", "select");

async function showSets() {
  const names = state.tokenizers;
  if (state.mode !== "fim" || !names.length) return;
  /** @type {{sets: string[][]}} */
  const { sets } = await call("markers");
  if (names !== state.tokenizers) return;
  choice().replaceChildren(...sets.map((set) => make("option", { value: set[0] }, set.join(" "))));
  if (sets.some(([prefix]) => prefix === state.markers)) choice().value = state.markers;
  $("#markers").hidden = !sets.length;
}

export function connectMarkers() {
  watch(["mode", "tokenizers", "markers"], () => attempt(showSets));
  choice().onchange = () => update({ markers: choice().value });
}
