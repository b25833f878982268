// The dialog "+ your own", which adds a tokenizer from files, the Hub or a recipe.

import { $, attempt, button, messageOf, notice, onAction } from "../core/dom.js";
import { filesIn, onDrop } from "../core/drops.js";
import { runJob } from "../core/jobs.js";
import { call, LineError, Offline } from "../core/server.js";
import { config, state, tokenizersChanged } from "../core/state.js";
import { changed, keep } from "../saving/saving.js";
import { offerWeights } from "../weights/dropped.js";
import { addColumns } from "./columns.js";
import { bundlesOf, folderOf } from "./find_tokenizers.js";
import { addFiles, addRecipe, isOwn, isRecipe } from "./user_tokenizers.js";

/** @type {Record<string, string>} Unsubmitted text, by the tokenizer it edits: "" for a new recipe. */
let drafts = {};
let [editing, newest] = ["", ""];

/** The column that the user brought last, or "" if none is theirs. */
export function newestOwn() {
  return state.tokenizers.includes(newest) ? newest : (state.tokenizers.findLast(isOwn) ?? "");
}

function show(/** @type {string[]} */ names) {
  newest = names[names.length - 1];
  // A deleted tokenizer of the same name may have left a draft.
  for (const name of names) delete drafts[name];
  addColumns(names);
  $("#own", "dialog").close();
}

/** @returns {Promise<{names: string[], problems: string[]}>} */
async function addBundle(/** @type {import("./find_tokenizers.js").Bundle} */ bundle) {
  const files = await bundle.read();
  const [[path, file]] = files;
  if (files.size > 1 || !path.endsWith(".toml")) return addFiles(files);
  // As text, a recipe can be edited and can travel in a link.
  return { names: [await addRecipe(await file.text(), { name: file.name })], problems: [] };
}

/** Makes a column of each tokenizer among the files, even if another fails. */
async function addDropped(/** @type {[string, File][]} */ dropped) {
  const { bundles, problems, notes } = await bundlesOf(dropped);
  const names = [];
  for (const bundle of bundles) {
    try {
      const added = await addBundle(bundle);
      const beside = dropped
        .filter(([path]) => folderOf(path) === bundle.folder)
        .map(([, file]) => file);
      for (const name of added.names) offerWeights(name, beside);
      names.push(...added.names);
      problems.push(...added.problems);
    } catch (error) {
      if (error instanceof Offline) throw error;
      problems.push((bundles.length > 1 ? `${bundle.label}: ` : "") + messageOf(error));
    }
  }
  if (!names.length) throw new Error(problems.join(" "));
  notice("dropped", [...problems, ...notes].join(" "), { problem: problems.length > 0 });
  show(names);
}

/** @param {string} form @param {() => Promise<unknown>} action */
function onSubmit(form, action) {
  let running = false;
  $(`#${form}-form`).onsubmit = async (event) => {
    event.preventDefault();
    // A double click would add a recipe twice.
    if (running && form === "recipe") return;
    running = true;
    await attempt(action, $(`#${form}-status`));
    running = false;
  };
}

function selectLine(/** @type {HTMLTextAreaElement} */ area, /** @type {number} */ line) {
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
}

/** Opens the dialog on a new recipe, or on the one that edits tokenizer `name`. */
async function openDialog(name = "") {
  const saved = name ? (await call("recipe", { name })).text : config.recipe;
  const draft = drafts[name]?.trim() ? drafts[name] : saved;
  editing = name;
  $("#recipe", "textarea").value = draft;
  $("#recipe-form button").textContent = isRecipe(name) ? `Save ${name}` : "Add this recipe";
  const discard = button("Discard it", () => {
    delete drafts[name];
    changed();
    return openDialog(name);
  });
  $("#recipe-status").className = "";
  $("#recipe-status").replaceChildren(
    ...(draft === saved ? [] : ["This is your unsaved draft. ", discard]),
  );
  $("#picker", "dialog").close();
  $("#own", "dialog").showModal();
  if (name) $("#recipe").focus();
}

export function connectAddDialog() {
  const recipe = $("#recipe", "textarea");
  recipe.oninput = () => {
    drafts[editing] = recipe.value;
    changed();
  };
  // Version 1 stored one `draft`.
  const restore = (/** @type {Record<string, string>} */ parts) => {
    drafts = { ...(parts.drafts ? JSON.parse(parts.drafts) : { "": parts.draft }), ...drafts };
  };
  const clear = () => {
    drafts = {};
    for (const form of ["#hub-form", "#recipe-form"]) $(form, "form").reset();
  };
  keep({ read: () => ({ drafts: JSON.stringify(drafts) }), restore, rescue: restore, clear });
  onDrop({ tokenizer: async (entries) => addDropped(await filesIn(entries)) });
  onSubmit("hub", async () => {
    const start = () => call("start_loading", { name: $("#hub-name", "input").value });
    const name = await runJob("load", start, $("#hub-status"));
    const problem = $("#hub-status .problem")?.textContent;
    if (problem) throw new Error(problem);
    if (!name) return;
    tokenizersChanged();
    show([name]);
  });
  onSubmit("recipe", async () => {
    const replacing = editing || undefined;
    try {
      show([await addRecipe(recipe.value, { replacing })]);
      if (replacing) delete drafts[replacing];
    } catch (error) {
      if (error instanceof LineError) selectLine(recipe, error.line);
      throw error;
    }
  });
  onAction({ own: () => openDialog(), editRecipe: ({ name }) => openDialog(name) });
}
