// Steps or plays through the merge tree in the inspector.

import { $, all, onAction } from "../core/dom.js";

const STEP_MS = 800;
let player = 0;

const slider = () => $(".merges input", "input");

function show(/** @type {number} */ step) {
  slider().value = String(step);
  for (const caption of all(".merges [data-caption]")) {
    caption.hidden = Number(caption.dataset.caption) !== step;
  }
  for (const node of all(".merges .node")) {
    const [made, until] = [Number(node.dataset.step), Number(node.dataset.until)];
    node.classList.toggle("future", made > step);
    node.classList.toggle("standing", made <= step && step < until);
    node.classList.toggle("newest", made === step && step > 0);
  }
}

function pause() {
  clearInterval(player);
  player = 0;
  for (const control of all("[data-do=playMerges]")) control.textContent = "Play";
}

/** Sets up the merge tree's slider, each time the inspector has new content. */
export function showMerges() {
  pause();
  if (!slider()) return;
  show(Number(slider().max));
  slider().oninput = () => {
    pause();
    show(Number(slider().value));
  };
}

onAction({
  playMerges: (_, control) => {
    if (player) return pause();
    control.textContent = "Pause";
    if (slider().value === slider().max) show(0);
    player = setInterval(() => {
      show(Number(slider().value) + 1);
      if (slider().value === slider().max) pause();
    }, STEP_MS);
  },
});
