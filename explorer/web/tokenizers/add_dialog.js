// The "+ your own" dialog.

import { $, attempt, messageOf, notice, onAction } from "../core/dom.js";
import { onDrop } from "../core/drops.js";
import { runJob } from "../core/jobs.js";
import { call, Offline } from "../core/server.js";
import { config } from "../core/state.js";
import { changed, keep } from "../saving/saving.js";
import { addColumns } from "./columns.js";
import { packsOf } from "./find_tokenizers.js";
import { addFiles, addRecipe, tokenizersChanged } from "./user_tokenizers.js";

function show(/** @type {string[]} */ names) {
  addColumns(names);
  $("#own", "dialog").close();
}

/** @returns {Promise<{names: string[], problems: string[]}>} */
async function addPack(/** @type {import("./find_tokenizers.js").Pack} */ pack) {
  const files = await pack.read();
  const [[path, file]] = files;
  if (files.size > 1 || !path.endsWith(".toml")) return addFiles(files);
  // As text, a recipe can be edited and can travel in a link.
  return { names: [await addRecipe(await file.text(), file.name)], problems: [] };
}

/** Makes a column of each tokenizer among the files, even if another fails. */
async function addDropped(/** @type {[string, File][]} */ dropped) {
  const { packs, problems } = await packsOf(dropped);
  const names = [];
  for (const pack of packs) {
    try {
      const added = await addPack(pack);
      names.push(...added.names);
      problems.push(...added.problems);
    } catch (error) {
      if (error instanceof Offline) throw error;
      problems.push((packs.length > 1 && pack.label ? `${pack.label}: ` : "") + messageOf(error));
    }
  }
  if (!names.length) throw new Error(problems.join(" "));
  notice("dropped", problems.join(" "), { problem: true });
  show(names);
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

export function connectAddDialog() {
  const recipe = $("#recipe", "textarea");
  const showRecipe = (text = config.recipe) => {
    recipe.value = text;
  };
  showRecipe();
  recipe.oninput = () => changed();
  keep({
    read: () => ({ draft: recipe.value }),
    restore: ({ draft }) => showRecipe(draft),
    clear: () => showRecipe(),
  });
  onDrop({ tokenizer: addDropped });
  onSubmit("hub", async () => {
    const start = () => call("start_loading", { name: $("#hub-name", "input").value });
    const name = await runJob("load", start, $("#hub-status"));
    if (!name) return;
    tokenizersChanged();
    show([name]);
  });
  onSubmit("recipe", async () => {
    try {
      show([await addRecipe(recipe.value)]);
    } catch (error) {
      const line = /\bline (\d+)/.exec(String(error));
      if (line) selectLine(recipe, Number(line[1]));
      throw error;
    }
  });
  onAction({
    own: () => $("#own", "dialog").showModal(),
    editRecipe: async ({ name }) => {
      showRecipe((await call("recipe", { name })).text);
      $("#own", "dialog").showModal();
      recipe.focus();
    },
  });
}
