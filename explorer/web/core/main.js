// Starts the page, once Gradio has drawn it.

import "../learn/lessons.js";
import "../learn/present.js";
import "../vocabulary/vocabulary.js";
import { connectEditor, setText, text } from "../editor/editor.js";
import { connectTexts } from "../editor/texts.js";
import { connectFindings } from "../explore/findings.js";
import { connectPointing } from "../explore/pointing.js";
import { connectViewer } from "../explore/viewer.js";
import { connectFiles } from "../files/files.js";
import { connectChat } from "../inputs/chat.js";
import { held } from "../saving/work.js";
import { openLink } from "../share/share.js";
import { connectOwn } from "../tokenizers/own.js";
import { connectTokenizers, useDefaults, useLinked } from "../tokenizers/tokenizers.js";
import { connectTrain } from "../train/train.js";
import { connectCorpora } from "./corpora.js";
import { appeared, attempt } from "./dom.js";
import { call } from "./server.js";
import { bindControls, config, state, update } from "./state.js";
import { connectTabs } from "./tabs.js";

export async function start(/** @type {import("./tabs.js").Bridge} */ bridge) {
  connectTabs(bridge);
  await Promise.all(["#notices", "#examples", "#grid", "#inspector"].map(appeared));
  Object.assign(config, await call("start"));
  await connectEditor();
  bindControls();
  connectTexts();
  if (!text()) setText(config.examples[0].text);
  connectViewer();
  connectPointing();
  connectFindings();
  connectChat();
  connectTokenizers();
  connectOwn();
  connectCorpora();
  connectFiles();
  connectTrain();
  update({ messages: state.messages });
  held.precious = false;

  await attempt(openLink);
  addEventListener("hashchange", () => attempt(openLink));
  if (state.tokenizers.length) return;
  const named = new URLSearchParams(location.search).getAll("t");
  if (named.length) await useLinked(named);
  else if (config.launched.length) update({ tokenizers: config.launched });
  else useDefaults();
}
