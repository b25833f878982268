// The body of the bridge component's js_on_load. Gradio gives it `props` and `trigger`, and makes
// an event of each name that is quoted here.
const tabsWithEvents = ["files", "doctor", "vocabulary", "train"];

import(new URL("./gradio_api/explorer/static/core/main.js", location.href).href).then((main) =>
  main.start({ props, trigger, tabsWithEvents }),
);
