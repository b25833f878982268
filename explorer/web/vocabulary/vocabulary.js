// Opens a token of the Vocabulary tab in Explore.

import { onAction } from "../core/dom.js";
import { detour } from "../editor/texts.js";
import { inspect } from "../explore/pointing.js";

onAction({
  openToken: ({ token = "" }) => {
    const { name, id, text } = JSON.parse(token);
    // No text gives `##ing` or half a character by itself, so such a token is opened by its id.
    if (text === null) detour({ mode: "ids", ids: `[${id}]`, skipSpecial: false });
    else detour({ text, bosEos: false, specials: "" });
    return inspect(name, { index: 0 });
  },
});
