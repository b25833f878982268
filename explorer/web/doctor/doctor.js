// The Doctor tab's comparison of two columns.

import { $, onAction, setOptions } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { state, watch } from "../core/state.js";
import { onTabDrawn, outdateTabs } from "../core/tabs.js";
import { newestOwn } from "../tokenizers/add_dialog.js";
import { baseName } from "../tokenizers/user_tokenizers.js";

const form = () => $("#compare");
const choice = (/** @type {string} */ name) => $(`[name=${name}]`, "select", form());

let lastOwn = "";

function offerColumns() {
  const names = state.tokenizers;
  /** The first choice that is still a column, and is not taken. */
  const pick = (/** @type {string[]} */ wanted, /** @type {string} */ taken) =>
    [...wanted, ...names].find((name) => names.includes(name) && name !== taken) ?? "";
  // Whoever has just added a tokenizer of their own wants to compare that one.
  const own = newestOwn() === lastOwn ? "" : newestOwn();
  lastOwn = newestOwn();
  const old = pick([baseName(own), choice("old").value], own);
  setOptions(choice("new"), names, pick([own, choice("new").value], old));
  setOptions(choice("old"), names, old);
  $("[data-do=compare]", "button", form()).disabled = names.length < 2;
  $("[data-alone]", "span", form()).hidden = names.length > 1;
}

async function compare() {
  const names = { old: choice("old").value, new: choice("new").value };
  const start = () => call("start_comparison", names);
  const html = await runJob("compare", start, $("#comparison"));
  if (html) $("#comparison").innerHTML = html;
}

export function connectDoctor() {
  onAction({ compare, checkAgain: () => outdateTabs("doctor") });
  onTabDrawn("doctor", "#compare", offerColumns);
  watch(["tokenizers"], () => form() && offerColumns());
}
