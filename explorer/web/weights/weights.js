// A model's weights on the page: the panel that loads them, in Vocabulary and in a lesson; the marks
// on tokens that were never or barely learned; and a token's nearest neighbours in the inspector.

import { $, all, attempt, make, messageOf, notice, onAction } from "../core/dom.js";
import { filesIn, onDrop, statusOf } from "../core/drops.js";
import { runJob } from "../core/jobs.js";
import { call, onForgotten } from "../core/server.js";
import { config, state } from "../core/state.js";
import { outdateTabs } from "../core/tabs.js";
import { highlight } from "../explore/grid.js";
import { inspectAgain } from "../explore/pointing.js";
import { events } from "../explore/viewer.js";
import { SIDE_NAMES, twoTextsTokenizer } from "../inputs/inputs.js";
import { droppedWeights, sendWeights } from "./dropped.js";

const PAUSE_MS = 500;
const LEGEND = {
  never: ["never learned", "By its weights, the model's training never touched this token."],
  barely: ["barely learned", "By its weights, the model saw this token very seldom."],
};

/** @type {Map<string, Record<string, Set<number>>>} By tokenizer, the ids of each look. */
let marks = new Map();
let [isWanted, timer] = [false, 0];

function paint() {
  const names = state.mode === "two" ? SIDE_NAMES.map(twoTextsTokenizer) : state.tokenizers;
  for (const look of Object.keys(LEGEND)) {
    highlight(`${look}-learned`, ({ column }, { dataset: { id, kind } }) => {
      // Chat markers that work often lie near the untrained rows.
      if (look === "barely" && kind === "special") return false;
      return marks.get(names[column])?.[look].has(Number(id));
    });
  }
}

async function refreshMarks() {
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

function connectMarks() {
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

/** @type {Map<string, string>} For each tokenizer, which of the user's files its weights are. */
const origins = new Map();

class WeightsPanel extends HTMLElement {
  static observedAttributes = ["data-name"];
  content = make("div");
  status = make("div");

  connectedCallback() {
    this.replaceChildren(this.content, make("div", { class: "inline" }, this.status));
    this.redraw();
  }

  /** Gradio reuses the element for another tokenizer, which needs a panel of its own. */
  attributeChangedCallback(/** @type {string} */ _, /** @type {string | null} */ earlier) {
    if (earlier !== null) queueMicrotask(() => this.replaceWith(this.cloneNode()));
  }

  /** @param {number} [size] of a download to which the user must agree */
  async redraw(size) {
    const { name = "" } = this.dataset;
    const request = { name, size, dropped: droppedWeights.has(name), origin: origins.get(name) };
    const asked = call("weights_panel", request);
    // The tab or the lesson says why a tokenizer does not load.
    this.content.innerHTML = (await asked.catch(() => ({ html: "" }))).html;
  }

  async loadFromHub(/** @type {boolean} */ download) {
    const attributes = { type: "button", "data-do": "cancel", "data-purpose": "weights" };
    const cancel = make("button", attributes, "Cancel");
    this.content.hidden = true;
    this.status.after(cancel);
    const start = () => call("start_weights", { name: this.dataset.name, download });
    const result = await runJob("weights", start, this.status);
    cancel.remove();
    notice("weights", result?.caveat);
    await (result && !result.size ? weightsChanged() : this.redraw(result?.size));
    this.content.hidden = false;
    this.querySelector("button")?.focus();
  }

  /** @param {File[]} files @param {string} folder in words @param {HTMLElement} status */
  async loadFrom(files, folder, status) {
    const { name = "" } = this.dataset;
    const compared = await sendWeights(name, files, status);
    const doubt = ` They came with no tokenizer that loads, so only their size was matched to ${name}.`;
    origins.set(name, `The weights are from ${folder}.${compared ? "" : doubt}`);
    status.textContent = "";
    await weightsChanged();
  }
}

class TokenNeighbours extends HTMLElement {
  connectedCallback() {
    const { name, token } = this.dataset;
    // The arrow keys may pass many tokens, and each search reads the whole embedding.
    const search = async () => {
      this.innerHTML = (await call("weights_neighbours", { name, id: Number(token) })).html;
    };
    const explain = (/** @type {Error} */ error) => this.replaceChildren(messageOf(error));
    setTimeout(() => this.isConnected && search().catch(explain), 150);
  }
}

/** @returns {WeightsPanel} */
const panelAround = (/** @type {HTMLElement} */ element) =>
  /** @type {any} */ (element.closest("weights-panel"));

async function weightsChanged() {
  outdateTabs("vocabulary");
  outdateTabs("doctor");
  inspectAgain();
  const panels = /** @type {WeightsPanel[]} */ (all("weights-panel"));
  await Promise.all([refreshMarks(), ...panels.map((panel) => panel.redraw())]);
}

export function connectWeights() {
  customElements.define("weights-panel", WeightsPanel);
  customElements.define("token-neighbours", TokenNeighbours);
  connectMarks();
  onForgotten(() => attempt(weightsChanged));
  onAction({
    loadWeights: (data, button) => {
      const panel = panelAround(button);
      const files = droppedWeights.get(panel.dataset.name ?? "");
      const { status } = panel;
      if (files) return attempt(() => panel.loadFrom(files, "its own folder", status), status);
      return panel.loadFromHub("download" in data);
    },
  });
  onDrop({
    weights: async (entries, zone) => {
      const byDepth = Map.groupBy(await filesIn(entries), ([path]) => path.split("/").length);
      // The folder's own files come first, and then those of the checkpoints in it.
      const [own] = byDepth.values();
      const folder = own[0][0].split("/").at(-2);
      const origin = folder ? `the folder ${folder}` : "the files that you chose";
      const files = own.map(([, file]) => file);
      return panelAround(zone).loadFrom(files, origin, statusOf(zone));
    },
  });
}
