// Starts the page, once Gradio has drawn it.

import "./lessons.js";
import { connectChat } from "./chat.js";
import { connectCorpora } from "./corpora.js";
import { appeared, attempt } from "./dom.js";
import { connectEditor, setText, text } from "./editor.js";
import { connectFindings } from "./findings.js";
import { connectInspector } from "./inspector.js";
import { connectOwn } from "./own.js";
import { call } from "./server.js";
import { openLink } from "./share.js";
import { bindControls, config, state, update } from "./state.js";
import { connectTabs } from "./tabs.js";
import { connectTexts } from "./texts.js";
import { connectTokenizers, useDefaults, useLinked } from "./tokenizers.js";
import { connectViewer } from "./viewer.js";

export async function start(/** @type {import("./tabs.js").Bridge} */ bridge) {
  connectTabs(bridge);
  await Promise.all(["#notices", "#examples", "#grid", "#inspector"].map(appeared));
  Object.assign(config, await call("start"));
  await connectEditor();
  bindControls();
  connectTexts();
  if (!text()) setText(config.examples[0].text);
  connectViewer();
  connectInspector();
  connectFindings();
  connectChat();
  connectTokenizers();
  connectOwn();
  connectCorpora();
  update({ messages: state.messages });

  await attempt(openLink);
  addEventListener("hashchange", () => attempt(openLink));
  if (state.tokenizers.length) return;
  const named = new URLSearchParams(location.search).getAll("t");
  if (named.length) await useLinked(named);
  else if (config.launched.length) update({ tokenizers: config.launched });
  else useDefaults();
}
