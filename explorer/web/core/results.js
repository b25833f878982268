// A result is drawn only while the inputs that it was made from are current.
//
// An input (an upload, a tokenizer, the text) has an edition: a string that changes when it does.
// A result is a `.result` element, with a <made-from> in it that lists its inputs' editions. Once
// one of those is not current, tabs.css shows that element's words in place of the result.

import { all } from "./dom.js";

/** @type {Map<string, string[]>} */
const current = new Map();

class MadeFrom extends HTMLElement {
  static observedAttributes = ["data-editions"];
  // Not a class, which Gradio would remove when it updates the markup.
  states = this.attachInternals().states;

  attributeChangedCallback() {
    const editions = [...current.values()].flat();
    /** @type {string[]} */
    const own = JSON.parse(this.dataset.editions ?? "[]");
    if (own.every((edition) => editions.includes(edition))) this.states.delete("outdated");
    else this.states.add("outdated");
  }
}
customElements.define("made-from", MadeFrom);

/** @param {string} kind of input @param {string[]} editions all that are current now */
export function setEditions(kind, editions) {
  current.set(kind, editions);
  for (const mark of /** @type {MadeFrom[]} */ (all("made-from"))) mark.attributeChangedCallback();
}
