// The Files tab: its table, its downloads, and the ways from a file or a record into Explore.

import {
  $,
  attempt,
  fromBase64,
  make,
  morphChildren,
  notice,
  onAction,
  save,
} from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { onChartClick, onTabDrawn, outdateTabs } from "../core/tabs.js";
import { detour } from "../editor/texts.js";
import { ask, refresh } from "../explore/viewer.js";
import { openRecord } from "../inputs/chat.js";
import { changed, keep } from "../saving/saving.js";

const LIMIT = "#audit-limit input";

async function openFile(/** @type {string} */ name) {
  const { text, corpus } = await call("file", { name });
  detour({ text, file: name });
  if (corpus) notice("last-action", `This is the first document of ${name}.`);
}

/** @param {string} name @param {number} row @param {number} [sequence] from 1, in a packed row */
async function openRow(name, row, sequence = 0) {
  const { text, limit, model, ids, note } = await call("record", { name, row, sequence });
  if (ids) {
    // Under any other tokenizer, the ids are nonsense.
    detour({ mode: "ids", ids, skipSpecial: false, tokenizers: [model] });
    if (note) notice("last-action", note);
    return;
  }
  openRecord(text, limit);
  await refresh();
  const { offset } = await ask("first_fault", { name: model });
  if (offset === undefined) return;
  $("#grid").scrollIntoView({ block: "nearest" });
  await refresh(offset, model);
}

async function downloadKept() {
  const kept = await runJob("keep", () => call("start_keeping", {}), $("#keep-status"));
  if (kept) save(kept.name, new Blob([fromBase64(kept.data)]));
}

/** @param {string} view as JSON @param {HTMLElement} button */
async function relist(view, button) {
  const fresh = make("div");
  fresh.innerHTML = (await call("listing", { view: JSON.parse(view) })).html;
  const listing = $("#files-table .listing");
  const fromAbove = !listing.contains(button);
  morphChildren(listing, $(".listing", "div", fresh));
  if (fromAbove) listing.scrollIntoView({ behavior: "smooth" });
}

/** Opens a point's file or record, or lists a tile's files. Only a folder's tile zooms in. */
function openPoint(/** @type {any} */ point, /** @type {HTMLElement} */ chart) {
  const { customdata: place, id, data } = point;
  if (Array.isArray(place)) attempt(() => openRow(place[0], place[1], place[2]));
  else if (place) attempt(() => openFile(place));
  else if (!id || data.parents.includes(id)) return true;
  else attempt(() => relist(JSON.stringify({ tile: id, tile_of: data.meta }), chart));
  return false;
}

/** Keeps the audit's limit with the files. Gradio draws its field only once there is an audit. */
function keepLimit() {
  let auditLimit = "";
  const fill = () => {
    const field = document.querySelector(LIMIT);
    if (!(field instanceof HTMLInputElement) || field.value === auditLimit) return;
    field.value = auditLimit;
    field.dispatchEvent(new Event("input"));
  };
  const restore = (/** @type {Record<string, string>} */ parts = {}) => {
    auditLimit = parts.auditLimit ?? "";
    fill();
  };
  document.addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement && target.matches(LIMIT))) return;
    auditLimit = target.value;
    changed();
  });
  const drawing = new MutationObserver(fill);
  onTabDrawn("files", "#files-result", () =>
    drawing.observe($(".tabitem:has(#files-result)"), { childList: true, subtree: true }),
  );
  keep({ read: () => ({ auditLimit }), restore, clear: restore });
}

export function connectFiles() {
  keepLimit();
  onChartClick("#files-chart", openPoint);
  onAction({
    recount: () => outdateTabs("files"),
    relist: ({ view = "" }, button) => relist(view, button),
    // A name is JSON, because an HTML attribute loses CR.
    openFile: ({ file = "" }) => openFile(JSON.parse(file)),
    openRow: ({ file = "", row, sequence }) =>
      openRow(JSON.parse(file), Number(row), Number(sequence)),
    downloadKept,
    download: async ({ what }) => {
      const { name, text } = await call("counts", { what });
      save(name, text);
    },
  });
}
