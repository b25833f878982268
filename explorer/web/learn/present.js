// Present: the explorer in large type, with nothing else on screen. present.css does the layout.

import { $, attempt, closest, onAction } from "../core/dom.js";
import { state, update, watch } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import { openLesson, stepLesson } from "./lessons.js";

/** @type {Record<string, number>} A presenter's remote control sends the page keys. */
const STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -1, PageDown: 1 };

function keyDown(/** @type {KeyboardEvent} */ event) {
  if (!state.present || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const field = closest(event, ".cm-content, textarea, input, select");
  if (event.key === "Escape") {
    if (field) $("#presenter").focus();
    else if (!$("#inspector").hidden) $("[data-do=closeInspector]").click();
    else update({ present: false });
  } else if (event.key in STEPS && !(field && event.key.startsWith("Arrow"))) {
    attempt(() => stepLesson(STEPS[event.key]));
  } else return;
  event.preventDefault();
  event.stopPropagation();
}

// Before the grid, whose arrow keys would move from token to token.
addEventListener("keydown", keyDown, true);

watch(["present"], () => {
  if (state.present === document.body.hasAttribute("data-present")) return;
  document.body.toggleAttribute("data-present", state.present);
  if (state.present) showExplore();
  // The button that was pressed has just been hidden.
  $(state.present ? "#presenter" : "[data-do=present]").focus();
});

onAction({
  present: async () => {
    const onLearnTab = $("[role=tab][data-tab-id=learn]")?.ariaSelected === "true";
    if (onLearnTab && !state.lesson) await openLesson(1);
    update({ present: true });
  },
  leavePresent: () => update({ present: false }),
  stepLesson: ({ step }) => stepLesson(Number(step)),
  showNotes: (_, element) => {
    element.ariaPressed = String(document.body.toggleAttribute("data-notes"));
  },
});
