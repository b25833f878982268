// Starts the page, once Gradio has drawn it.

import "../vocabulary/vocabulary.js";
import { connectDoctor } from "../doctor/doctor.js";
import { connectEditor, setText, text } from "../editor/editor.js";
import { connectTexts } from "../editor/texts.js";
import { connectOverlays } from "../explore/overlays.js";
import { connectPointing } from "../explore/pointing.js";
import { connectViewer } from "../explore/viewer.js";
import { connectFiles } from "../files/files.js";
import { connectChat } from "../inputs/chat.js";
import { connectMarkers } from "../inputs/inputs.js";
import { connectTemplates } from "../inputs/templates.js";
import { connectTwo } from "../inputs/two_texts.js";
import { connectLessons } from "../learn/lessons.js";
import { connectOdds } from "../odds/odds.js";
import { connectSavedWork } from "../saving/saved_work.js";
import { changed, restoreSaved, startSaving } from "../saving/saving.js";
import { replaceWork, workspace } from "../saving/work.js";
import { isLink } from "../share/link.js";
import { followAddress, isEmbedded, openAddress, openLink } from "../share/share.js";
import { connectAddDialog } from "../tokenizers/add_dialog.js";
import { connectChips } from "../tokenizers/chips.js";
import { firstColumns, offerHubColumns } from "../tokenizers/columns.js";
import { connectPicker } from "../tokenizers/picker.js";
import { connectUserTokenizers } from "../tokenizers/user_tokenizers.js";
import { connectTrain } from "../train/train.js";
import { connectWeights } from "../weights/weights.js";
import { connectCorpora } from "./corpora.js";
import { appeared, attempt } from "./dom.js";
import { call, retry } from "./server.js";
import { bindControls, config, state, update } from "./state.js";
import { connectTabs } from "./tabs.js";

function connectFeatures() {
  bindControls();
  // First, so that the server has an edited template before anything else asks about it.
  connectTemplates();
  connectTexts();
  connectTwo();
  connectViewer();
  connectPointing();
  connectOverlays();
  connectOdds();
  connectChat();
  connectMarkers();
  connectPicker();
  connectChips();
  connectAddDialog();
  connectFiles();
  connectDoctor();
  connectTrain();
  connectWeights();
  connectUserTokenizers();
  connectLessons();
  connectCorpora();
  connectSavedWork();
  // So that each feature draws its first state.
  const { tokenizers: _, ...settings } = state;
  update(settings);
  workspace.isOwn = false;
}

/** Shows what was saved, and over it what the address asks for. */
async function openWork() {
  const asked = new URLSearchParams(location.search);
  const link = location.hash;
  const typedEarly = text();
  if (!typedEarly) setText(config.examples[0].text);
  const resumed = !isEmbedded && (await restoreSaved());
  if (typedEarly) replaceWork(typedEarly, { mode: "text" });
  if (isLink(link)) await attempt(() => openLink(link));
  // After a damaged link, a first visit still has no columns.
  const isNamed = resumed || (isLink(link) && state.tokenizers.length > 0);
  if (!isNamed) await attempt(() => openAddress(asked));
  if (!state.tokenizers.length) update({ tokenizers: firstColumns() });
  if (resumed && !isLink(link)) offerHubColumns(history.state.offer);
  // Its address stays as it is, so that a reload brings back the view.
  if (isEmbedded) return;
  await startSaving();
  followAddress(asked);
  if (typedEarly) changed();
}

export async function start(/** @type {import("./tabs.js").Bridge} */ bridge) {
  document.body.toggleAttribute("data-embed", isEmbedded);
  connectTabs(bridge);
  await Promise.all(["#notices", "#examples", "#grid", "#inspector"].map(appeared));
  Object.assign(config, await retry(() => call("start"), { onAnyError: true }));
  await connectEditor();
  connectFeatures();
  await openWork();
}
