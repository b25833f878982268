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
        // A message that is posted during a frame arrives after that frame is painted.
        const channel = new MessageChannel();
        channel.port1.onmessage = () => resolve(performance.now() - event.timeStamp);
        channel.port2.postMessage(null);
      };
      requestAnimationFrame(frame);
    };
    addEventListener(trigger, started, { capture: true, once: true });
  });
  Object.assign(window, { elapsed });
}

Object.assign(window, { arm });
