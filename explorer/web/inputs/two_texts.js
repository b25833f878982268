// The fields of the input "Two texts": one tokenizer, and a column for each text.

import { $, all, attempt, setOptions } from "../core/dom.js";
import { state, update, watch } from "../core/state.js";
import { smallEditor } from "../editor/editor.js";
import { readText } from "../editor/texts.js";
import { onScreen, replaceWork } from "../saving/work.js";
import { SIDE_NAMES } from "./inputs.js";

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
  const field = smallEditor($(".field", "div", box), SIDE_NAMES[side], read, onFiles);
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
  watch(["tokenizers", "twoOf"], () => setOptions(choice, state.tokenizers, state.twoOf));
}
