// The view as a URL. The address names the tab, lesson and columns: `?t=gpt2&tab=files&lesson=3`.
// A link from the Share dialog holds the input too.

import { $, attempt, copy, make, messageOf, onAction, save } from "../core/dom.js";
import { call, Offline, retry } from "../core/server.js";
import { SWITCHES } from "../core/settings.js";
import { state, update, updateDiffering, watch } from "../core/state.js";
import { onTabShown, shownTab, showTab } from "../core/tabs.js";
import * as editor from "../editor/editor.js";
import { ask } from "../explore/viewer.js";
import { quoted, shownInput } from "../inputs/inputs.js";
import { templateKey } from "../inputs/templates.js";
import { openLesson } from "../learn/lessons.js";
import { id as savedId } from "../saving/saving.js";
import { endDetour, keepColumns, replaceWork } from "../saving/work.js";
import { linkedColumns } from "../tokenizers/columns.js";
import { adoptRecipes, renamed } from "../tokenizers/user_tokenizers.js";
import { decode, encode, isLink } from "./link.js";

/** Whether this is a live view in another page, which keeps nothing and shows only the columns. */
export const isEmbedded = new URLSearchParams(location.search).get("embed") === "1";

/** The page's address, without the tab, lesson, columns or share link. */
function bareAddress() {
  const url = new URL(location.href);
  for (const name of ["t", "tab", "lesson"]) url.searchParams.delete(name);
  if (isLink(url.hash)) url.hash = "";
  return url;
}

function writeAddress() {
  const url = bareAddress();
  for (const name of state.tokenizers) url.searchParams.append("t", name);
  if (shownTab() !== "explore") url.searchParams.set("tab", shownTab());
  if (state.lesson) url.searchParams.set("lesson", String(state.lesson));
  if (url.href !== location.href) history.replaceState(history.state, "", url);
}

/** Opens what a bookmark names. The text stays the saved one. */
export async function openAddress(/** @type {URLSearchParams} */ asked) {
  const names = asked.getAll("t");
  const lesson = asked.get("lesson") ?? "";
  if (lesson && !/^\d{1,9}$/.test(lesson)) {
    throw new Error("This address names no lesson. Choose one in the Learn tab.");
  }
  if (Number(lesson) && Number(lesson) !== state.lesson) await openLesson(Number(lesson));
  else if (!Number(lesson) && state.lesson && names.length) endDetour();
  const replaced = state.tokenizers;
  if (names.length) updateDiffering(await linkedColumns(names, state.twoOf));
  if (!state.lesson) keepColumns(replaced);
  update({ present: false });
}

export function followAddress(/** @type {URLSearchParams} */ asked) {
  // The user may have been quicker than this script.
  if (shownTab() === "explore") showTab(asked.get("tab") ?? "explore");
  writeAddress();
  watch(["tokenizers", "lesson"], writeAddress);
  onTabShown(writeAddress);
  // A link pasted over this address, or Back from one, does not load the page by itself.
  addEventListener("popstate", () => {
    const saved = history.state?.saved;
    if (isLink(location.hash) || (saved && saved !== savedId)) location.reload();
  });
}

export async function openLink(/** @type {string} */ hash) {
  const { text, cursor, settings, recipes } = await decode(hash);
  /** @type {Map<string, string>} A recipe gets another name if the user has one of its own. */
  let given = new Map();
  await attempt(async () => {
    given = await retry(() => adoptRecipes(recipes));
  });
  const linked = renamed(settings, given);
  const columns = await linkedColumns(linked.tokenizers, linked.twoOf);
  replaceWork(text, { ...linked, ...columns, present: false }, { cursor });
}

/** What is on screen, for a link: one input, its switches, and these columns with their templates. */
function sharedView(/** @type {string[]} */ tokenizers) {
  const contents = { ...state, text: editor.text() };
  const input = shownTab() === "explore" ? shownInput(contents) : null;
  const switches = Object.keys(SWITCHES).filter((key) => SWITCHES[key].includes(state.mode));
  const inSight = input ? [input, ...switches, "mode", "lesson"] : [];
  // A pasted request has no switch for the generation prompt.
  if (input === "request") inSight.splice(inSight.indexOf("generate"), 1, "chatForm");
  const twoOf = tokenizers.includes(state.twoOf) ? state.twoOf : "";
  const visible = Object.entries({ ...state, twoOf }).filter(([key]) => inSight.includes(key));
  const edited = tokenizers.map(templateKey).filter((key) => Object.hasOwn(state.templates, key));
  const templates = Object.fromEntries(edited.map((key) => [key, state.templates[key]]));
  const settings = { ...Object.fromEntries(visible), tokenizers, templates };
  const [text, cursor] = input === "text" ? [contents.text, editor.caret()] : ["", 0];
  const lines = [
    input ? quoted(contents, input) : "The open tab, without its files or any text",
    ...(input ? ["The switches above the columns"] : []),
    ...(tokenizers.length ? [`The columns ${tokenizers.join(", ")}`] : []),
    ...Object.keys(templates).map((name) => `Your edit of the chat template of ${name}`),
  ];
  return { view: { text, cursor, settings }, lines };
}

function frameOf(/** @type {URL} */ link) {
  const url = new URL(link);
  url.searchParams.set("embed", "1");
  const size = { width: "760", height: "480", style: "max-width: 100%; border: 1px solid #ccc" };
  return make("iframe", { src: url.href, title: "Tokenizer Explorer", ...size }).outerHTML;
}

async function share() {
  /** @type {{sources: string[], recipes: [string, string][]}} */
  const { sources, recipes } = await call("sources");
  const staying = state.tokenizers.filter((_, index) => sources[index] === "upload");
  const { view, lines } = sharedView(state.tokenizers.filter((name) => !staying.includes(name)));
  const url = bareAddress();
  // A private Space signs its frame's address, and the signature is not for passing on.
  url.searchParams.delete("__sign");
  if (shownTab() !== "explore") url.searchParams.set("tab", shownTab());
  url.hash = await encode({ ...view, recipes });
  lines.push(...recipes.map(([name]) => `The recipe ${name}`));
  $("#share-contents ul").replaceChildren(...lines.map((line) => make("li", {}, line)));
  if (staying.length) {
    $("#share-warning").textContent =
      `${staying.join(", ")} cannot travel in a link: uploaded and trained files stay here. Send them too.`;
  }
  const field = $("#share-link", "input");
  field.value = url.href;
  $("#share-frame", "input").value = frameOf(url);
  $("#share-embed").hidden = shownTab() !== "explore";
  $("#share-contents").hidden = false;
  field.select();
  const how = (await copy(url.href)) ? "The link is copied." : "Copy this link.";
  $("#share-status").textContent = `${how} The view travels inside it; the server stores nothing.`;
}

/** @param {string} what @param {() => Promise<unknown>} action */
const withReason = (what, action) =>
  attempt(async () => {
    try {
      await action();
    } catch (error) {
      if (messageOf(error)) throw error;
      const why =
        error instanceof Offline
          ? "the server does not answer. Try again when it is back"
          : "the text is still being counted, or is over the limit. Try again when the counts show";
      throw new Error(`${what} cannot be made: ${why}.`);
    }
  }, $("#share-status"));

onAction({
  share: () => {
    $("#share-warning").textContent = "";
    $("#share-contents").hidden = true;
    $("[data-do=copyFrame]").textContent = "Copy";
    $("#share", "dialog").showModal();
    return withReason("A link", share);
  },
  copyFrame: async (_, button) => {
    const field = $("#share-frame", "input");
    field.select();
    if (await copy(field.value)) button.textContent = "Copied";
  },
  export: ({ format }) =>
    withReason("The file", async () => {
      const { whitespace, showIds: ids, differences, lexer } = state;
      const look = { whitespace, ids, differences, lexer };
      const { text, warning = "" } = await ask("export", { format, ...look });
      const isShaded = ["svg", "html"].includes(format ?? "") && $("#rows .shaded");
      const unshaded = isShaded ? " The file leaves out the shading by surprisal." : "";
      $("#share-warning").textContent = warning + unshaded;
      save(`tokens.${format}`, text);
    }),
});
