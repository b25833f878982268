// Which tokenizers are the columns: the chips, the list to pick from, and stand-ins for defaults.

import { $, attempt, button, dot, make, notice, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { config, state, update, updateDiffering, watch } from "../core/state.js";
import { outdateTabs } from "../core/tabs.js";
import { events, inputChanged } from "../explore/viewer.js";

/** Names outside the catalogue that were used here, so that they can be picked again. */
const others = new Set();
/** Columns that the page chose, and may therefore replace. */
let defaults = new Set();
/** @type {string[]} */
const standIns = [];

export function useDefaults() {
  defaults = new Set(config.defaults);
  update({ tokenizers: config.defaults });
}

/**
 * With every column taken, the newcomer replaces the last one, other than `after`.
 * @param {string} name
 * @param {{after?: string}} [place] or else at the end
 */
export function addColumn(name, { after } = {}) {
  const names = [...state.tokenizers];
  if (names.includes(name)) return update({ tokenizers: names });
  if (names.length >= config.limits.columns) {
    const [gone] = names.splice(names.at(-1) === after ? -2 : -1, 1);
    const action = button("Undo", () => {
      notice("columns");
      replaceColumn(name, gone);
    });
    const text = `${gone} made room for ${name}: there are at most ${config.limits.columns} columns.`;
    notice("columns", text, { action });
  }
  const index = after && names.includes(after) ? names.indexOf(after) + 1 : names.length;
  names.splice(index, 0, name);
  update({ tokenizers: names });
}

/** The new one takes the old one's place, and leaves any place that it had. */
export function replaceColumn(/** @type {string} */ old, /** @type {string} */ fresh) {
  if (old === fresh || !state.tokenizers.includes(old)) return addColumn(fresh);
  defaults.delete(old);
  const others = state.tokenizers.filter((name) => name !== fresh);
  update({ tokenizers: others.map((name) => (name === old ? fresh : name)) });
}

export function moveColumn(/** @type {string} */ name, /** @type {number} */ index) {
  if (!state.tokenizers.includes(name)) return;
  const names = state.tokenizers.filter((other) => other !== name);
  names.splice(Math.max(index, 0), 0, name);
  updateDiffering({ tokenizers: names });
}

function removeColumn(/** @type {string} */ name) {
  if (state.tokenizers.length === 1) throw new Error("One column must stay. Add another first.");
  defaults.delete(name);
  update({ tokenizers: state.tokenizers.filter((other) => other !== name) });
}

/** For names from a link. A Hub repo outside the catalogue loads only after a click. */
export async function useLinked(/** @type {string[]} */ names) {
  const tokenizers = [...new Set(names)]
    .slice(0, config.limits.columns)
    .map((name) => name.slice(0, 200));
  const { sources } = await call("sources", { tokenizers });
  const repos = tokenizers.filter((_, index) => sources[index] === "hub");
  const safe = tokenizers.filter((name) => !repos.includes(name));
  if (safe.length) update({ tokenizers: safe });
  else useDefaults();
  if (!repos.length) return;
  const action = button("Load from the Hub", () => {
    notice("repos");
    update({ tokenizers });
  });
  notice("repos", `This link also asks for ${repos.join(", ")}.`, { action });
}

function replaceFailedDefault(/** @type {import("../explore/heads.js").Head[]} */ heads) {
  const failed = heads.find(({ name, state }) => state === "unloaded" && defaults.has(name));
  if (!failed) return;
  defaults.delete(failed.name);
  const spare = config.spares.find((name) => !state.tokenizers.includes(name));
  if (!spare) return;
  standIns.push(`${spare} stands in for ${failed.name}`);
  notice("defaults", `${standIns.join(", and ")}, which could not be downloaded.`);
  update({ tokenizers: state.tokenizers.map((name) => (name === failed.name ? spare : name)) });
}

function showChips() {
  const chips = state.tokenizers.map((name, column) => {
    if (!(name in config.catalogue)) others.add(name);
    const remove = () => {
      removeColumn(name);
      $("[data-do=pick]").focus();
    };
    const cross = button("×", remove, { class: "bare", "aria-label": `Remove ${name}` });
    return make(
      "li",
      { title: config.catalogue[name] ?? "" },
      dot(config.palette[column]),
      name,
      cross,
    );
  });
  $("#chips").replaceChildren(...chips);
}

function showChoices() {
  const search = $("#picker-search", "input").value.trim().toLowerCase();
  const models = Object.entries(config.models).map(([model, name]) => [
    model,
    `An OpenAI model. It uses ${name}.`,
  ]);
  const own = [...others].map((name) => [name, config.models[name] ?? "Added in this page."]);
  const every = new Map(
    /** @type {[string, string][]} */ ([
      ...own,
      ...Object.entries(config.catalogue),
      ...(search ? models : []),
    ]),
  );
  const items = [...every]
    .filter((words) => words.join(" ").toLowerCase().includes(search))
    .map(([name, about]) => {
      const box = /** @type {HTMLInputElement} */ (
        make("input", { type: "checkbox", value: name })
      );
      box.checked = state.tokenizers.includes(name);
      box.onchange = async () => {
        await attempt(() => {
          if (!box.checked) return removeColumn(name);
          if (state.tokenizers.length < config.limits.columns) return addColumn(name);
          throw new Error(`There are at most ${config.limits.columns} columns. Untick one first.`);
        }, $("#picker-status"));
        box.checked = state.tokenizers.includes(name);
      };
      return make(
        "li",
        {},
        make("label", {}, box, make("b", {}, name), make("span", { class: "quiet" }, about)),
      );
    });
  const hint = make("li", { class: "quiet" }, "Press Enter to load it by this name.");
  $("#picker-list").replaceChildren(...(items.length ? items : [hint]));
}

export function connectTokenizers() {
  watch(["tokenizers"], showChips);
  events.addEventListener("drawn", (event) =>
    replaceFailedDefault(/** @type {CustomEvent} */ (event).detail),
  );
  $("#picker-search").oninput = showChoices;
  $("#picker-form").onsubmit = (event) => {
    event.preventDefault();
    const typed = $("#picker-search", "input").value.trim();
    const matches = $("#picker-list").querySelectorAll("input");
    if (!typed) return;
    addColumn(matches.length === 1 ? matches[0].value : typed);
    $("#picker", "dialog").close();
  };
  onAction({
    pick: () => {
      $("#picker-search", "input").value = "";
      $("#picker-status").textContent = "";
      showChoices();
      $("#picker", "dialog").showModal();
    },
    replaceColumn: ({ name = "", with: fresh = "" }) => replaceColumn(name, fresh),
    addColumn: ({ name = "", after }) => addColumn(name, { after }),
    reload: async ({ name }) => {
      await call("reload", { name });
      inputChanged();
      outdateTabs();
    },
  });
}
