// The audit's part of Files: opening a record in Chat, and downloading the records with no error.

import { $, fromBase64, onAction, save } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { call } from "../core/server.js";
import { ask, refresh } from "../explore/viewer.js";
import { openRecord } from "../inputs/chat.js";

/** @param {string} name @param {number} row @param {number} [sequence] from 1, in a packed row */
export async function openRow(name, row, sequence = 0) {
  const { text, limit, model } = await call("record", { name, row, sequence });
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

export function connectAudit() {
  onAction({
    // A name is JSON, because an HTML attribute loses CR.
    openRow: ({ file = "", row, sequence }) =>
      openRow(JSON.parse(file), Number(row), Number(sequence)),
    downloadKept,
  });
}
