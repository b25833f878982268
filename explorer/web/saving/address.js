// The address names the open tab, lesson and columns: `?t=gpt2&t=t5&tab=files&lesson=3`.

import { state, update, updateDiffering, watch } from "../core/state.js";
import { onTabShown, shownTab, showTab } from "../core/tabs.js";
import { openLesson } from "../learn/lessons.js";
import { isLink } from "../share/link.js";
import { linkedColumns } from "../tokenizers/columns.js";
import { keepColumns } from "./earlier.js";
import { savedId } from "./saving.js";
import { endDetour } from "./work.js";

/** The page's address, without the tab, lesson, columns or share link. */
export function bareAddress() {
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
  if (lesson && !/^\d{1,4}$/.test(lesson)) {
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
    if (isLink(location.hash) || (saved && saved !== savedId())) location.reload();
  });
}
