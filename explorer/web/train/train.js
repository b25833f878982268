// The Train tab: a trained tokenizer becomes a column and a download.

import { $, attempt, onAction, save } from "../core/dom.js";
import { call, upload } from "../core/server.js";
import { hooks, showExplore } from "../core/tabs.js";
import { sendAgainIfLost } from "../tokenizers/own.js";
import { addColumn } from "../tokenizers/tokenizers.js";

/** A tokenizer becomes a column as soon as its report appears. */
function adoptTrained() {
  const report = $("[data-trained]");
  const name = report?.dataset.trained;
  if (!name) return;
  delete report.dataset.trained;
  addColumn(name);
  attempt(async () => {
    const { text } = await call("trained");
    sendAgainIfLost(() => upload("tokenizer", new Map([[name, new File([text], name)]])));
  });
}

export function connectTrain() {
  hooks.trained = () => setTimeout(adoptTrained, 100);
  onAction({
    downloadTrained: async () => save("tokenizer.json", (await call("trained")).text),
    showTrained: ({ name = "" }) => {
      addColumn(name);
      showExplore();
    },
  });
}
