// Times from an event in the page to the first frame painted after a condition holds.

/**
 * @param {string} trigger the event that starts the clock
 * @param {string} watched selector of the elements whose text must have changed, if any
 * @param {number} changes how many of them
 * @param {string} present selector that must match, if any
 */
function arm(trigger, watched, changes, present) {
  const texts = () => [...document.querySelectorAll(watched)].map((element) => element.textContent);
  const before = watched ? texts() : [];
  const done = () =>
    (!watched || texts().filter((text, index) => text !== before[index]).length >= changes) &&
    (!present || document.querySelector(present));
  const elapsed = new Promise((resolve) => {
    const started = (/** @type {Event} */ event) => {
      const frame = () => {
        if (!done()) return void requestAnimationFrame(frame);
        afterPaint(() => resolve(performance.now() - event.timeStamp));
      };
      requestAnimationFrame(frame);
    };
    addEventListener(trigger, started, { capture: true, once: true });
  });
  Object.assign(window, { elapsed });
}

/** Times each of these letters, typed on an empty first line, until the last column shows it. */
function armBurst(/** @type {string} */ letters) {
  /** @type {number[]} */
  const pressed = [];
  /** @type {number[]} */
  const times = [];
  const note = (/** @type {Event} */ event) => pressed.push(event.timeStamp);
  addEventListener("keydown", note, true);
  const elapsed = new Promise((resolve) => {
    const frame = () => {
      const shown = document.querySelector("#rows .cell:last-child")?.textContent?.length ?? 0;
      afterPaint(() => {
        while (times.length < shown) times.push(performance.now() - pressed[times.length]);
        if (shown === letters.length) resolve(times);
      });
      if (shown < letters.length) requestAnimationFrame(frame);
      else removeEventListener("keydown", note, true);
    };
    requestAnimationFrame(frame);
  });
  Object.assign(window, { elapsed });
}

/** A message that is posted during a frame arrives after that frame is painted. */
function afterPaint(/** @type {() => void} */ action) {
  const channel = new MessageChannel();
  channel.port1.onmessage = action;
  channel.port2.postMessage(null);
}

Object.assign(window, { arm, armBurst });
