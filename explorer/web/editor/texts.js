// The ways a text gets into the editor besides typing: examples, files and other tabs.

import { $, attempt, megabytes, notice, onAction } from "../core/dom.js";
import { config, state } from "../core/state.js";
import { showExplore } from "../core/tabs.js";
import {
  beginDetour,
  connectWork,
  endDetour,
  focusInput,
  replaceWork,
  workspace,
} from "../saving/work.js";
import * as editor from "./editor.js";

/**
 * Shows something in Explore, with the user's own work put aside until `endDetour`.
 * What is not given stays as it is, except that the mode is text and any lesson closes.
 * @param {Partial<import("../core/state.js").State> & {text?: string, file?: string}} shown
 */
export function detour({ text, file, ...settings }) {
  beginDetour(text, { mode: "text", lesson: 0, ...settings }, file);
  showExplore();
}

/** The mode in which to show a text that was chosen beside the editor. */
const modeForText = () => (state.mode === "fim" ? "fim" : "text");

function openExample(/** @type {string} */ text) {
  const shown = editor.text();
  const isExample = config.examples.some((example) => example.text === shown);
  // With nothing to come back to, what is typed next is the user's own work.
  if (isExample && !workspace.isOwn && !workspace.aside)
    replaceWork(text, { mode: modeForText() }, { isOwn: false });
  else detour({ text, mode: modeForText() });
}

/** A file's text, byte for byte. */
export async function readText(/** @type {File} */ file) {
  const limit = config.limits.text_bytes;
  if (file.size > limit) {
    throw new Error(
      `${file.name} is over the limit of ${megabytes(limit)}. Count it in the Files tab.`,
    );
  }
  const data = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8 and open it again.`);
  }
}

async function openFile(/** @type {File} */ file) {
  replaceWork(await readText(file), { mode: modeForText() }, { file: { name: file.name } });
}

export function connectTexts() {
  const examples = $("#examples", "select");
  const ends = $("#line-ends", "select");
  const picker = $("#open-file", "input");
  connectWork();
  examples.append(...config.examples.map(({ name }) => new Option(name)));
  examples.onchange = () => {
    const example = config.examples[examples.selectedIndex - 1];
    if (!example) return;
    openExample(example.text);
    examples.selectedIndex = config.examples.indexOf(example) + 1;
  };
  ends.onchange = () => editor.setLineEnds(ends.value);
  picker.onchange = () => {
    const [file] = picker.files ?? [];
    picker.value = "";
    notice("last-action");
    if (file) attempt(() => openFile(file));
  };
  editor.onChange(({ edited }) => {
    if (!edited) return;
    ends.value = editor.lineEnds();
    examples.selectedIndex = 0;
  });
  onAction({
    // As JSON, which also keeps the CR and NUL that an HTML attribute would lose.
    detour: ({ detour: shown = "{}" }) => detour(JSON.parse(shown)),
    endDetour: () => {
      endDetour();
      focusInput();
    },
  });
}
