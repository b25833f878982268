// Small helpers for the page's elements.

/**
 * An element that the page's templates always hold.
 * @template {keyof HTMLElementTagNameMap} [Tag="div"]
 * @param {string} selector
 * @param {Tag} [_tag] only gives the result its type
 * @param {ParentNode} [parent]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function $(selector, _tag, parent = document) {
  return /** @type {any} */ (parent.querySelector(selector));
}

/** @returns {HTMLElement[]} */
export function all(/** @type {string} */ selector, /** @type {ParentNode} */ parent = document) {
  return /** @type {any} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * A new element. A string child is always text, never markup.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {Record<string, string>} attributes
 */
export function button(label, action, attributes = { class: "link" }) {
  const element = make("button", { type: "button", ...attributes }, label);
  // The second click of a double click would fall on the button that takes this one's place.
  element.onclick = ({ detail }) => detail < 2 && attempt(action);
  return element;
}

/** A button for `onAction`. @param {string} label @param {string} does @param {string} name @param {object} [more] */
export const action = (label, does, name, more = {}) =>
  make(
    "button",
    { type: "button", class: "link", "data-do": does, "data-name": name, ...more },
    label,
  );

/** Gives a function that runs each action once those before it have ended, and reports failures. */
export function inTurn() {
  let last = Promise.resolve();
  return (/** @type {() => unknown} */ work) => {
    last = last.then(() => attempt(work));
    return last;
  };
}

/** Makes one element's content like another's, touching only what differs. */
export function morphChildren(/** @type {Node} */ old, /** @type {Node} */ fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild?.remove();
  wanted.forEach((node, index) => {
    const present = old.childNodes[index];
    if (!present) old.appendChild(node);
    else if (present.isEqualNode(node)) return;
    else if (
      present instanceof Element &&
      node instanceof Element &&
      present.tagName === node.tagName
    ) {
      for (const name of present.getAttributeNames())
        if (!node.hasAttribute(name)) present.removeAttribute(name);
      for (const { name, value } of node.attributes)
        if (present.getAttribute(name) !== value) present.setAttribute(name, value);
      morphChildren(present, node);
    } else present.replaceWith(node);
  });
}

/** Makes `values` the options of a select, and selects `chosen`, or else the first. */
export function setOptions(
  /** @type {HTMLSelectElement} */ select,
  /** @type {string[]} */ values,
  chosen = "",
) {
  select.replaceChildren(...values.map((one) => new Option(one, one, false, one === chosen)));
}

/** A message's words, with a button in place of each name that it suggests. */
export const withSuggestions = (
  /** @type {string} */ message,
  /** @type {string[]} */ names,
  /** @type {(name: string) => HTMLElement} */ buttonFor,
) => message.split(/([ ?])/).map((word) => (names.includes(word) ? buttonFor(word) : word));

export const dot = (/** @type {string} */ colour) =>
  make("span", { class: "dot", style: `background: ${colour}` });

export const randomKey = () =>
  [...crypto.getRandomValues(new Uint8Array(16))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");

export const megabytes = (/** @type {number} */ bytes) => `${number(bytes / 2 ** 20)} MB`;

export const sleep = (ms = 0) => new Promise((resolve) => setTimeout(resolve, ms));

export const messageOf = (/** @type {unknown} */ error) => /** @type {Error} */ (error).message;

export const number = (/** @type {number} */ value) => value.toLocaleString("en");

export const plural = (/** @type {number} */ count, /** @type {string} */ noun) =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Shows a line under the title, in place of any on the same topic. With no text, removes that line.
 * @param {string} topic
 * @param {string} [text]
 * @param {{problem?: boolean, action?: HTMLElement, onDismiss?: () => void}} [options]
 */
export function notice(topic, text, { problem = false, action, onDismiss } = {}) {
  $("#notices").querySelector(`[data-topic=${topic}]`)?.remove();
  if (!text) return;
  const line = make("p", { "data-topic": topic, class: problem ? "problem" : "quiet" }, text);
  const dismiss = button("×", () => line.remove(), { class: "bare", "aria-label": "Dismiss" });
  if (onDismiss) dismiss.addEventListener("click", onDismiss);
  line.append(action ?? "", dismiss);
  $("#notices").append(line);
  // The topic "last-action" answers a click that may be far down the page. The next click clears it.
  line.classList.toggle(
    "floating",
    topic === "last-action" && line.getBoundingClientRect().top < 0,
  );
}

/**
 * Runs an action, and says in `status` if it fails. With no `status` in sight, that goes under the title.
 * @param {() => unknown} action
 * @param {Element} [status]
 */
export async function attempt(action, status) {
  const working = new Text("Working…");
  status?.classList.remove("problem");
  status?.replaceChildren(working);
  try {
    await action();
    working.remove();
  } catch (error) {
    const message = messageOf(error) || (status && "That did not reach the server. Try again.");
    status?.classList.add("problem");
    status?.replaceChildren(message ?? "");
    const isOutOfSight = !status || (status.isConnected && !status.getClientRects().length);
    if (message && isOutOfSight) notice("last-action", message, { problem: true });
  }
}

/** @type {Record<string, (data: DOMStringMap, element: HTMLElement) => unknown>} */
const actions = {
  close: (_, element) => element.closest("dialog")?.close(),
  choose: (_, element) => /** @type {HTMLElement} */ (element.nextElementSibling).click(),
};

/** Says what a click on `[data-do=name]` does, wherever and whenever that element appears. */
export function onAction(/** @type {typeof actions} */ more) {
  Object.assign(actions, more);
}

/** @returns {HTMLElement | null} */
export const closest = (/** @type {Event} */ event, /** @type {string} */ selector) =>
  event.target instanceof Element ? event.target.closest(selector) : null;

document.addEventListener("click", (event) => {
  const element = closest(event, "[data-do]");
  if (!element) return;
  notice("last-action");
  attempt(() => {
    const action = actions[element.dataset.do ?? ""];
    if (!action) throw new Error("The page is still starting. Try again in a moment.");
    return action(element.dataset, element);
  });
});

/** Waits until an element exists. Gradio draws its components one by one. */
export async function appeared(/** @type {string} */ selector) {
  while (!document.querySelector(selector)) await sleep(10);
}

export function fromBase64(/** @type {string} */ base64) {
  const letters = atob(base64);
  // Uint8Array.from would first make an array of every byte, which a large file overflows.
  return new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
}

/** Downloads `text` as a file. */
export function save(/** @type {string} */ name, /** @type {string | Blob} */ text) {
  // Without a BOM, Excel misreads UTF-8.
  const href = URL.createObjectURL(new Blob([name.endsWith(".csv") ? "\ufeff" : "", text]));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Writes to the clipboard, and says whether that worked: a framed page may be refused. */
export async function copy(/** @type {string} */ text) {
  notice("copied");
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}
