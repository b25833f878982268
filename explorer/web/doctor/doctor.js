// The Doctor tab's comparison of two columns.

import { $, appeared, make, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { onTabShown, shownTab } from "../core/tabs.js";

// Counts the comparisons, so that a later one takes over from an earlier.
let latest = 0;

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
  const own = ++latest;
  const [outcome, cancel] = [$("#comparison"), $("[data-do=cancelComparison]")];
  try {
    await call("start_comparison", { old: choice("old").value, new: choice("new").value });
    cancel.hidden = false;
    for (let done = false; !done; ) {
      const reply = await call("comparison");
      if (own !== latest) return;
      outcome.innerHTML = reply.html;
      done = reply.done;
    }
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    outcome.replaceChildren(make("p", { class: "problem" }, message));
  }
  cancel.hidden = true;
}

onAction({ compare, cancelComparison: () => call("cancel_comparison") });

async function offerIfShown() {
  if (shownTab() !== "doctor") return;
  await appeared("#compare"); // Gradio draws a tab when it is first shown.
  offerColumns();
}

onTabShown(offerIfShown);
watch(["tokenizers"], offerIfShown);
