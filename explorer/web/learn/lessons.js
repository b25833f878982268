// Opens a lesson above the live explorer.

import { $, onAction } from "../core/dom.js";
import { call } from "../core/server.js";
import { DEFAULTS, update } from "../core/state.js";
import { explore } from "../editor/texts.js";
import { inspect } from "../explore/pointing.js";

onAction({
  lesson: async ({ number }, element) => {
    element.style.cursor = "progress";
    const lesson = await call("lesson", { number: Number(number) }).finally(() => {
      element.style.cursor = "";
    });
    const { text, ...setup } = lesson.setup;
    const { whitespace, showIds, differences, bosEos, specials } = DEFAULTS;
    explore(text);
    update({ whitespace, showIds, differences, bosEos, specials, ...setup });
    $("#lesson").innerHTML = lesson.html;
    $("#lesson").hidden = false;
    requestAnimationFrame(() => $("#lesson").focus({ preventScroll: true }));
    if (lesson.inspect !== null) await inspect(setup.tokenizers[0], { offset: lesson.inspect });
  },
  closeLesson: () => {
    $("#lesson").hidden = true;
  },
});
