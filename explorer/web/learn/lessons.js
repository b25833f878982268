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

/**
 * @typedef {object} Lesson
 * @property {number} number
 * @property {string} html
 * @property {any} setup
 * @property {Record<string, string>} places the file and line of each switch
 * @property {string[]} needs
 * @property {number | null} inspect
 * @property {boolean} lacksOdds whether notes that need a model are left out
 */

/** @type {Lesson | null} The last one fetched. */
let fetched = null;
/** @type {number[]} The lessons' numbers, in teaching order. */
let order = [];
// Keys may come faster than lessons, and each must count from the one before it.
let awaited = 0;
/** @type {import("../saving/work.js").Work | null} A detour, such as an example, that → left. */
let leftDetour = null;

/** @returns {Promise<any>} */
async function callForLessons(/** @type {string} */ name, body = {}) {
  const reply = await call(name, body);
  ({ order } = reply);
  return reply;
}

/** Sets the explorer up for a lesson, with the user's own work put aside. */
export async function openLesson(/** @type {number} */ number) {
  awaited = number;
  document.body.style.cursor = "progress";
  try {
    const lesson = await callForLessons("lesson", { number });
    if (awaited !== number) return;
    fetched = lesson;
  } finally {
    if (awaited === number) awaited = 0;
    if (!awaited) document.body.style.cursor = "";
  }
  const { setup, places, inspect: offset } = /** @type {Lesson} */ (fetched);
  const wrong = Object.keys(places).filter((key) => !isValid(key, setup[key]));
  for (const key of wrong) delete setup[key];
  // So that the panel is drawn anew, if this lesson was open and its file has been edited.
  if (state.lesson === number) attempt(showPanel);
  // A lesson's claims assume the default of every switch that it does not set.
  detour({ ...structuredClone(DEFAULTS), present: state.present, ...setup, lesson: number });
  const mistakes = wrong.map((key) => `${places[key]}: ${key} is no switch, or not of that kind.`);
  notice("lesson", mistakes.join(" "), { problem: true });
  requestAnimationFrame(() => $("#lesson").focus({ preventScroll: true }));
  if (offset !== null) await inspect(setup.tokenizers[0], { offset });
}

/** Opens the next lesson (1) or the previous one (-1). Before the first is the user's own text. */
async function stepLesson(/** @type {number} */ step) {
  if (!order.length) await callForLessons("outline");
  const from = awaited || state.lesson;
  if (!from) leftDetour = workspace.aside && onScreen();
  const place = order.indexOf(from) + step;
  if (order[place]) return openLesson(order[place]);
  if (place !== -1) return;
  awaited = 0;
  if (leftDetour) detour({ ...leftDetour.settings, text: leftDetour.text });
  else endDetour();
}

async function showPanel() {
  const number = state.lesson;
  // After a reload the text and columns are there already, and only the panel is missing.
  if (number && fetched?.number !== number) fetched = await callForLessons("lesson", { number });
  if (number !== state.lesson) return;
  if (!number) notice("lesson");
  $("#lesson").innerHTML = number && fetched ? fetched.html : "";
  $("#lesson").hidden = !number;
  document.body.toggleAttribute("data-in-lesson", Boolean(number));
  document.body.dataset.needs = number && fetched ? fetched.needs.join(" ") : "";
  await addOdds();
}

/** Adds the notes that need a model. */
async function addOdds() {
  const number = state.lesson;
  if (!number || !fetched?.lacksOdds) return;
  const lesson = await call("lesson", { number, with_model: true });
  if (number !== state.lesson || number !== fetched.number) return;
  fetched = lesson;
  $("#lesson").innerHTML = lesson.html;
}

export function connectLessons() {
  watch(["lesson"], () => attempt(showPanel));
  events.addEventListener("downloaded", () => attempt(addOdds));
  onTabDrawn("learn", "#outline", () =>
    attempt(async () => {
      $("#outline").innerHTML = (await callForLessons("outline")).html;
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
