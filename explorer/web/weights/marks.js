// Marks the tokens in Explore that a column's model never or barely learned.

import { $, make } from "../core/dom.js";
import { call } from "../core/server.js";
import { config, state } from "../core/state.js";
import { highlight } from "../explore/grid.js";
import { events } from "../explore/viewer.js";
import { twoTexts } from "../inputs/inputs.js";

const PAUSE_MS = 500;
const LEGEND = {
  never: ["never learned", "By its weights, the model's training never touched this token."],
  barely: ["barely learned", "By its weights, the model saw this token very seldom."],
};

/** @type {Map<string, Record<string, Set<number>>>} By tokenizer, the ids of each look. */
let marks = new Map();
let [isWanted, timer] = [false, 0];

function paint() {
  const names = state.mode === "two" ? twoTexts().sides.map((s) => s.tokenizer) : state.tokenizers;
  for (const look of Object.keys(LEGEND)) {
    highlight(`${look}-learned`, ({ column }, { dataset: { id, kind } }) => {
      // Chat markers that work often lie near the untrained rows.
      if (look === "barely" && kind === "special") return false;
      return marks.get(names[column])?.[look].has(Number(id));
    });
  }
}

export async function refreshMarks() {
  isWanted = true;
  /** @type {{marks: [string, number[], number[]][]}} */
  const reply = await call("weights_marks");
  marks = new Map(
    reply.marks.map(([name, never, barely]) => [
      name,
      { never: new Set(never), barely: new Set(barely) },
    ]),
  );
  $("#key").classList.toggle("with-weights", marks.size > 0);
  paint();
}

export function connectMarks() {
  for (const [look, [words, meaning]] of Object.entries(LEGEND)) {
    const sample = make("span", { "aria-hidden": "true", class: `t c4 ${look}-learned` }, "abc");
    const parts = [make("dt", {}, sample, ` ${words}`), make("dd", {}, meaning)];
    $("#key .legend").append(make("div", { class: "of-weights", title: meaning }, ...parts));
  }
  // A folder that was named at the launch may have weights, which are read unasked.
  isWanted = config.launched.length > 0;
  events.addEventListener("drawn", () => marks.size && paint());
  // The columns, or what their names mean, may have changed.
  events.addEventListener("settled", () => {
    clearTimeout(timer);
    if (isWanted) timer = setTimeout(() => refreshMarks().catch(() => {}), PAUSE_MS);
  });
}
