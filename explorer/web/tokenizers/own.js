// The "+ your own" dialog.

import { $, attempt, onAction } from "../core/dom.js";
import { onDrop } from "../core/drops.js";
import { call, onForgotten, upload } from "../core/server.js";
import { config } from "../core/state.js";
import { outdateTabs } from "../core/tabs.js";
import { inputChanged } from "../explore/viewer.js";
import { addColumn } from "./tokenizers.js";

/** @type {(() => Promise<{name: string}>)[]} To be sent again, in order, if the server forgets. */
const sent = [];

export const sendAgainIfLost = (/** @type {() => Promise<{name: string}>} */ send) =>
  sent.push(send);

async function add(/** @type {() => Promise<{name: string}>} */ send) {
  const { name } = await send();
  sendAgainIfLost(send);
  addColumn(name);
  // An edited recipe keeps its name.
  inputChanged();
  outdateTabs();
  $("#own", "dialog").close();
}

/** @param {string} form @param {() => Promise<unknown>} action */
function onSubmit(form, action) {
  $(`#${form}-form`).onsubmit = (event) => {
    event.preventDefault();
    attempt(action, $(`#${form}-status`));
  };
}

function selectLine(/** @type {HTMLTextAreaElement} */ area, /** @type {number} */ line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
}

export function connectOwn() {
  const recipe = $("#recipe", "textarea");
  recipe.value = config.recipe;
  onDrop({ tokenizer: (files) => add(() => upload("tokenizer", files)) });
  onSubmit("hub", () => {
    const name = $("#hub-name", "input").value;
    return add(() => call("load", { name }));
  });
  onSubmit("recipe", async () => {
    const text = recipe.value;
    try {
      await add(() => call("add_recipe", { text }));
    } catch (error) {
      const line = /\bline (\d+)/.exec(String(error));
      if (line) selectLine(recipe, Number(line[1]));
      throw error;
    }
  });
  onAction({
    own: () => $("#own", "dialog").showModal(),
    editRecipe: async ({ name }) => {
      recipe.value = (await call("recipe", { name })).text;
      $("#own", "dialog").showModal();
      recipe.focus();
    },
  });
  onForgotten(async () => {
    for (const send of sent) await attempt(send);
    inputChanged();
    outdateTabs();
  });
}
