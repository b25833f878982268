// The input "Two texts": one tokenizer, and a column for each text.

import { $, all, attempt, make } from "../core/dom.js";
import { state, update, watch } from "../core/state.js";
import { smallEditor } from "../editor/editor.js";
import { readText } from "../editor/texts.js";
import { onScreen, replaceWork } from "../saving/work.js";

const NAMES = ["First text", "Second text"];
/** @type {(keyof typeof state)[]} */
export const TWO_KEYS = ["sides", "twoOf"];

/** What the grid's columns are called. Every call about them uses these names. */
export const columnNames = () => (state.mode === "two" ? NAMES : state.tokenizers);

export const twoTextsTokenizer = () =>
  state.tokenizers.includes(state.twoOf) ? state.twoOf : state.tokenizers[0];

/** The two texts concatenated, so that a keystroke is still one small edit. */
export function twoTexts() {
  const parts = state.sides.map(({ text }) => new TextEncoder().encode(text));
  const bytes = new Uint8Array(parts[0].length + parts[1].length);
  bytes.set(parts[0]);
  bytes.set(parts[1], parts[0].length);
  const sides = state.sides.map(({ kind }, n) => ({
    name: NAMES[n],
    tokenizer: twoTextsTokenizer(),
    size: parts[n].length,
    settings: { mode: kind, bos_eos: state.bosEos, specials: state.specials || null },
  }));
  return { bytes, sides };
}

/** @param {HTMLElement} box @param {number} side */
function connectSide(box, side) {
  const kind = $("select", "select", box);
  const read = () =>
    update({ sides: state.sides.with(side, { kind: kind.value, text: field.text() }) });
  const open = async (/** @type {File} */ file) => {
    const dropped = { kind: kind.value, text: await readText(file), file: file.name };
    const old = onScreen();
    replaceWork(old.text, { sides: state.sides.with(side, dropped) }, { ...old, isOwn: true });
  };
  const onFiles = (/** @type {FileList} */ [file]) => attempt(() => open(file));
  const field = smallEditor($(".field", "div", box), NAMES[side], read, onFiles);
  kind.onchange = read;
  const show = () => {
    kind.value = state.sides[side].kind;
    $(".hint", "span", box).textContent = state.sides[side].file ?? "";
    if (field.text() !== state.sides[side].text) field.setText(state.sides[side].text);
  };
  watch(["sides"], show);
  show();
}

export function connectTwo() {
  // Most visitors never open this input, so its editors are made when it is first shown.
  watch(["mode"], () => {
    if (state.mode === "two" && !$("#two .cm-editor")) all("#two .side").forEach(connectSide);
  });
  const choice = $("#two-of", "select");
  choice.onchange = () => update({ twoOf: choice.value });
  watch(["tokenizers", "twoOf"], () => {
    choice.replaceChildren(...state.tokenizers.map((value) => make("option", { value }, value)));
    choice.value = twoTextsTokenizer();
  });
}
