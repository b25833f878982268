// Opens a lesson above the live explorer, and presents it: in large type, with nothing else on
// screen. present.css does that layout.

import { $, attempt, closest, notice, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { DEFAULTS, isValid } from "../core/settings.js";
import { state, update, watch } from "../core/state.js";
import { onTabDrawn, showExplore } from "../core/tabs.js";
import { detour } from "../editor/texts.js";
import { inspect } from "../explore/pointing.js";
import { events } from "../explore/viewer.js";
import { endDetour, onScreen, workspace } from "../saving/work.js";

/** The lesson that was fetched last. `lacksOdds` is whether notes that need a model are left out. */
let fetched = { number: 0, html: "", needs: [""], lacksOdds: false };
/** @type {number[]} The lessons' numbers, in teaching order. */
let order = [];
// Keys may come faster than lessons, and each must count from the one before it.
let awaited = 0;
/** @type {import("../saving/work.js").Work | null} A detour, such as an example, that → left. */
let leftDetour = null;

function awaitLesson(/** @type {number} */ number) {
  awaited = number;
  document.body.style.cursor = number ? "progress" : "";
}

/** Sets the explorer up for a lesson, with the user's own work put aside. */
export async function openLesson(/** @type {number} */ number) {
  awaitLesson(number);
  let lesson;
  try {
    lesson = await call("lesson", { number });
    if (awaited !== number) return;
  } finally {
    if (awaited === number) awaitLesson(0);
  }
  [fetched, order] = [lesson, lesson.order];
  const { setup, file, lines, inspect: offset } = lesson;
  const wrong = Object.keys(lines).filter((key) => !isValid(key, setup[key]));
  for (const key of wrong) delete setup[key];
  // So that the panel is drawn anew, if this lesson was open and its file has been edited.
  if (state.lesson === number) attempt(showPanel);
  // A lesson's claims assume the default of every switch that it does not set.
  detour({ ...structuredClone(DEFAULTS), present: state.present, ...setup, lesson: number });
  const mistake = (/** @type {string} */ key) =>
    `${file}, line ${lines[key]}: ${key} is no switch, or not of that kind.`;
  notice("lesson", wrong.map(mistake).join(" "), { problem: true });
  requestAnimationFrame(() => $("#lesson").focus({ preventScroll: true }));
  if (offset !== null) await inspect(setup.tokenizers[0], { offset });
}

/** Opens the next lesson (1) or the previous one (-1). Before the first is the user's own text. */
async function stepLesson(/** @type {number} */ step) {
  if (!order.length) ({ order } = await call("outline"));
  const from = awaited || state.lesson;
  if (!from) leftDetour = workspace.aside && onScreen();
  const place = order.indexOf(from) + step;
  if (order[place]) return openLesson(order[place]);
  if (place !== -1) return;
  awaitLesson(0);
  if (leftDetour) detour({ ...leftDetour.settings, text: leftDetour.text });
  else endDetour();
}

/** Draws the open lesson, and then once more with the notes that need a model. */
async function showPanel(with_model = false) {
  const number = state.lesson;
  // After a reload the text and columns are there already, and only the panel is missing.
  const isMissing = number && (with_model || fetched.number !== number);
  const lesson = isMissing ? await call("lesson", { number, with_model }) : fetched;
  if (number !== state.lesson) return;
  if (!number) notice("lesson");
  fetched = lesson;
  $("#lesson").innerHTML = number ? lesson.html : "";
  $("#lesson").hidden = !number;
  document.body.toggleAttribute("data-in-lesson", Boolean(number));
  document.body.dataset.needs = number ? lesson.needs.join(" ") : "";
  if (number && lesson.lacksOdds && !with_model) await showPanel(true);
}

export function connectLessons() {
  watch(["lesson"], () => attempt(showPanel));
  events.addEventListener("downloaded", () => fetched.lacksOdds && attempt(showPanel));
  onTabDrawn("learn", "#outline", () =>
    attempt(async () => {
      ({ html: $("#outline").innerHTML, order } = await call("outline"));
    }),
  );
}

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
    if (onLearnTab && !state.lesson) await stepLesson(1);
    update({ present: true });
  },
  leavePresent: () => update({ present: false }),
  stepLesson: ({ step }) => stepLesson(Number(step)),
  showNotes: (_, element) => {
    element.ariaPressed = String(document.body.toggleAttribute("data-notes"));
  },
});
