// A click on one of the model's next tokens: it goes where the model would write it.

import { DEFAULTS } from "../core/settings.js";
import { state, update } from "../core/state.js";
import * as editor from "../editor/editor.js";
import { ask } from "../explore/viewer.js";
import { SIDE_NAMES } from "../inputs/inputs.js";
import { replaceWork } from "../saving/work.js";

/** @param {DOMStringMap} choice its button's data */
export async function appendToken(choice) {
  const [text, back] = [JSON.parse(choice.text ?? "null"), Number(choice.back)];
  const at = state.mode === "two" ? SIDE_NAMES.indexOf(choice.name ?? "") : -1;
  if (text !== null && ["text", "fim"].includes(state.mode)) {
    const end = state.mode === "fim" ? editor.caret() : editor.bytes().length;
    return editor.replace(end - back, end, text);
  }
  if (text !== null && at >= 0 && state.sides[at].kind === "text") {
    const bytes = new TextEncoder().encode(state.sides[at].text);
    const kept = editor.decode(bytes.subarray(0, bytes.length - back));
    return update({ sides: state.sides.with(at, { kind: "text", text: kept + text }) });
  }
  // A chat's template would close the reply, and half a character is no text. Ids hold anything.
  const all = JSON.parse((await ask("export", { tokenizers: [choice.name], format: "ids" })).text);
  const listed = (/** @type {number[]} */ ids) => `[${ids.join(", ")}]`;
  const ids = listed([...all.slice(choice.start, choice.stop), Number(choice.token)]);
  const changes =
    at >= 0 ? { sides: state.sides.with(at, { kind: "ids", text: ids }) } : { mode: "ids", ids };
  const replaced = at >= 0 ? state.sides[at].text : state.ids;
  // Whatever else was there, such as a log with labels, joins the earlier work.
  return [listed(all), DEFAULTS.ids].includes(replaced)
    ? update(changes)
    : replaceWork(editor.text(), changes);
}
