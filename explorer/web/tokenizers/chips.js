// A chip for each column: click to swap it, drag it or press the arrow keys to move it.

import { $, all, button, closest, dot, make } from "../core/dom.js";
import { config, state, watch } from "../core/state.js";
import { editedMark } from "../inputs/templates.js";
import { moveColumn, removeColumn } from "./columns.js";

const HOW = "Click to swap it for another. Drag it, or press ← or →, to move it.";
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

let dragged = "";

function chip(/** @type {string} */ name, /** @type {number} */ column) {
  const remove = () => {
    removeColumn(name);
    $("[data-do=pick]").focus();
  };
  // Not a <button>, which Firefox cannot drag.
  const asButton = { role: "button", tabindex: "0", "aria-description": HOW };
  const swaps = { "data-do": "swap", "data-name": name };
  const label = make("span", { ...asButton, ...swaps }, dot(config.palette[column]), name);
  const title = [config.catalogue[name], HOW].filter(Boolean).join("\n");
  const cross = button("×", remove, { class: "bare", "aria-label": `Remove ${name}` });
  return make(
    "li",
    { draggable: "true", "data-column": name, title },
    label,
    editedMark(name),
    cross,
  );
}

function keyDown(/** @type {KeyboardEvent} */ event) {
  const label = closest(event, "[data-do=swap]");
  const name = closest(event, "[data-column]")?.dataset.column;
  if (label && (event.key === "Enter" || event.key === " ")) label.click();
  else if (name && event.key in STEPS) {
    moveColumn(name, state.tokenizers.indexOf(name) + STEPS[event.key]);
    const index = state.tokenizers.indexOf(name);
    all("#chips [data-do=swap]")[index].focus();
    $("#moved").textContent = `${name} is column ${index + 1} of ${state.tokenizers.length}.`;
  } else return;
  event.preventDefault();
  event.stopPropagation();
}

/** The chip, or the column's header, that is under the pointer. */
function targetOf(/** @type {Event} */ event) {
  const element = closest(event, "#chips li, #heads .head");
  const name = (element?.querySelector("[data-column]") ?? element)?.getAttribute("data-column");
  return element && name && state.tokenizers.includes(name) ? { element, name } : null;
}

/** @param {HTMLElement} [element] */
function markTarget(element) {
  for (const other of all(".drop-target")) other.classList.remove("drop-target");
  element?.classList.add("drop-target");
}

export function connectChips() {
  watch(["tokenizers", "templates"], () =>
    $("#chips").replaceChildren(...state.tokenizers.map(chip)),
  );
  $("#chips").addEventListener("keydown", keyDown);
  document.addEventListener("dragstart", (event) => {
    dragged = closest(event, "[draggable=true][data-column]")?.dataset.column ?? "";
    // Not as text, which a near miss would drop into the editor.
    if (dragged) event.dataTransfer?.setData("application/x-column", dragged);
  });
  document.addEventListener("dragover", (event) => {
    if (!dragged) return;
    const target = targetOf(event);
    markTarget(target?.element);
    if (target) event.preventDefault();
  });
  const endDrag = () => {
    dragged = "";
    markTarget();
  };
  document.addEventListener("drop", (event) => {
    const target = targetOf(event);
    if (dragged && target) moveColumn(dragged, state.tokenizers.indexOf(target.name));
    endDrag();
  });
  document.addEventListener("dragend", endDrag);
}
