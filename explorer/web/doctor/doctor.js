// The Doctor tab's comparison of two columns.

import { $, make, onAction } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { onTabDrawn } from "../core/tabs.js";

const form = () => $("#compare");
const choice = (/** @type {string} */ name) => $(`[name=${name}]`, "select", form());

function offerColumns() {
  const names = state.tokenizers;
  /** The earlier choice if it is still a column, or else the first that is free. */
  const pick = (/** @type {string} */ side, /** @type {string} */ taken) =>
    [choice(side).value, ...names].find((name) => names.includes(name) && name !== taken);
  const old = pick("old", "");
  const chosen = { old, new: pick("new", old ?? "") };
  for (const [side, value] of Object.entries(chosen)) {
    choice(side).replaceChildren(...names.map((name) => make("option", { value: name }, name)));
    choice(side).value = value ?? names[0] ?? "";
  }
  $("[data-do=compare]", "button", form()).disabled = names.length < 2;
  $("[data-alone]", "span", form()).hidden = names.length > 1;
}

async function compare() {
  const names = { old: choice("old").value, new: choice("new").value };
  const html = await runJob("compare", () => call("start_comparison", names), $("#comparison"));
  if (html) $("#comparison").innerHTML = html;
}

export function connectDoctor() {
  onAction({ compare });
  onTabDrawn("doctor", "#compare", offerColumns);
  watch(["tokenizers"], () => form() && offerColumns());
}
