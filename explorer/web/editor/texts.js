// The ways a text gets into the editor besides typing: examples, files and other tabs.

import { $, attempt, button, make, notice, onAction } from "../core/dom.js";
import { config, state, update } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import * as editor from "./editor.js";

// Whether the editor holds something that the user would miss.
let precious = false;

/** Replaces the text, and offers the user's own back. */
export function openText(/** @type {string} */ text) {
  if (precious && editor.text()) {
    const own = editor.text();
    const action = button("Bring it back", () => {
      notice("replaced");
      openText(own);
      precious = true;
    });
    notice("replaced", "Your text was put aside.", { action });
  }
  if (state.mode !== "fim") update({ mode: "text" });
  editor.setText(text);
  precious = false;
}

/** Shows a text from another tab as it is, with nothing added. */
export function explore(/** @type {string} */ text) {
  update({ mode: "text" });
  openText(text);
  showExplore();
}

async function openFile(/** @type {File} */ file) {
  const limit = config.limits.text_bytes;
  if (file.size > limit) {
    throw new Error(
      `${file.name} is over the limit of ${limit / 2 ** 20} MB. Count it in the Files tab.`,
    );
  }
  const data = await file.arrayBuffer();
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8 and open it again.`);
  }
  openText(text);
}

export function connectTexts() {
  const [examples, ends, picker] = [
    $("#examples", "select"),
    $("#line-ends", "select"),
    $("#open-file", "input"),
  ];
  examples.append(...config.examples.map(({ name }) => make("option", {}, name)));
  examples.onchange = () => {
    const example = config.examples[examples.selectedIndex - 1];
    if (example) openText(example.text);
  };
  ends.onchange = () => editor.setLineEnds(ends.value);
  picker.onchange = () => {
    const [file] = picker.files ?? [];
    picker.value = "";
    notice("failure");
    if (file) attempt(() => openFile(file));
  };
  editor.onChange(({ edited, byUser }) => {
    if (!edited) return;
    precious ||= byUser;
    ends.value = editor.lineEnds();
    if (byUser) examples.selectedIndex = 0;
  });
  onAction({
    // As JSON, because an HTML attribute loses CR and NUL.
    openText: ({ text = "" }) => explore(JSON.parse(text)),
    openIds: ({ ids = "" }) => {
      update({ mode: "ids", ids: `${state.ids}\n[${ids}]` });
      showExplore();
    },
  });
}
