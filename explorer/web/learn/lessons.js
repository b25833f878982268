// Opens a lesson above the live explorer, and presents it: in large type, with nothing else on
// screen. present.css does that layout.

import { $, attempt, closest, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { DEFAULTS } from "../core/settings.js";
import { state, update, watch } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import { detour } from "../editor/texts.js";
import { inspect } from "../explore/pointing.js";

/** @typedef {{number: number, total: number, html: string, setup: any, needs: string[], inspect: number | null}} Lesson */

/** @type {Lesson | null} The last one fetched. */
let fetched = null;
// Keys may come faster than lessons, and each must count from the one before it.
let awaited = 0;

/** Sets the explorer up for a lesson, with the user's own work put aside. */
export async function openLesson(/** @type {number} */ number) {
  awaited = number;
  document.body.style.cursor = "progress";
  try {
    const lesson = await call("lesson", { number });
    if (awaited !== number) return;
    fetched = lesson;
  } finally {
    if (awaited === number) awaited = 0;
    if (!awaited) document.body.style.cursor = "";
  }
  const { number: opened, setup, inspect: offset } = /** @type {Lesson} */ (fetched);
  // A lesson's claims assume the default of every switch that it does not set.
  detour({ ...structuredClone(DEFAULTS), present: state.present, ...setup, lesson: opened });
  requestAnimationFrame(() => $("#lesson").focus({ preventScroll: true }));
  if (offset !== null) await inspect(setup.tokenizers[0], { offset });
}

/** Opens the next lesson (1) or the previous one (-1), if there is one. */
async function stepLesson(/** @type {number} */ step) {
  const number = (awaited || state.lesson) + step;
  if (number >= 1 && number <= (fetched?.total ?? Infinity)) await openLesson(number);
}

async function showPanel() {
  const number = state.lesson;
  // After a reload the text and columns are there already, and only the panel is missing.
  if (number && fetched?.number !== number) fetched = await call("lesson", { number });
  if (number !== state.lesson) return;
  $("#lesson").innerHTML = number && fetched ? fetched.html : "";
  $("#lesson").hidden = !number;
  document.body.toggleAttribute("data-in-lesson", Boolean(number));
  document.body.dataset.needs = number && fetched ? fetched.needs.join(" ") : "";
}

watch(["lesson"], () => attempt(showPanel));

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
  lesson: ({ number }) => openLesson(Number(number)),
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
