// Positions the inspector so that it does not cover the chosen token.

import { $ } from "../core/dom.js";

const MARGIN_PX = 12;

export function positionInspector(/** @type {Element | null} */ token) {
  const panel = $("#inspector");
  const frame = $("#workspace").getBoundingClientRect();
  const box = token?.getBoundingClientRect() ?? new DOMRect();
  const width = panel.offsetWidth + MARGIN_PX;
  const left = box.right > frame.right - width && box.left > frame.left + width;
  panel.classList.toggle("left", left);
  panel.classList.toggle("high", box.bottom > 0.55 * innerHeight - MARGIN_PX);
  // On the right it may cover the editor, whose lines seldom reach that far.
  const below = left || !$("#editor").offsetHeight ? $("#grid") : $("#editor");
  panel.style.setProperty("--top", `${below.getBoundingClientRect().top - frame.top}px`);
}
