/**
 * Delay calls to `fn` until `wait` milliseconds have passed without another call.
 *
 * @param {Function} fn
 * @param {number} [wait]
 * @param {{ maxWait?: number }} [options] maxWait caps the total delay.
 */
export function debounce(fn, wait = 200, { maxWait = Infinity } = {}) {
  let timer = null;
  let pending = null;
  let firstCallAt = 0;

  function cancel() {
    clearTimeout(timer);
    timer = pending = null;
  }

  function flush() {
    if (!pending) return;
    const { context, args } = pending;
    // Reset first, in case fn calls the debounced function again.
    cancel();
    fn.apply(context, args);
  }

  function debounced(...args) {
    const now = performance.now();
    if (!pending) firstCallAt = now;
    pending = { context: this, args };

    clearTimeout(timer);
    const remaining = maxWait - (now - firstCallAt);
    timer = setTimeout(flush, Math.max(0, Math.min(wait, remaining)));
  }

  return Object.assign(debounced, { cancel, flush });
}

/** Save a draft while the user types. Returns a function that stops it. */
export function autosave(textarea, key) {
  const save = debounce(
    () => {
      try {
        localStorage.setItem(`draft:${key}`, textarea.value);
      } catch (error) {
        console.warn("Could not save the draft:", error);
      }
    },
    500,
    { maxWait: 5000 },
  );

  textarea.addEventListener("input", save);
  // Mobile browsers may discard the tab without firing unload.
  document.addEventListener("visibilitychange", save.flush);

  return () => {
    save.flush();
    textarea.removeEventListener("input", save);
    document.removeEventListener("visibilitychange", save.flush);
  };
}
