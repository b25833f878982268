// Every key of the state: its first value, and what a link or a saved page may give it.
// Links and saved pages store these names, so they must keep their meaning.

/** @typedef {(value: any) => boolean} Check */

/** @type {Check} */
const isText = (value) => typeof value === "string";
/** @type {Check} */
const isCount = (value) => Number.isInteger(value) && value >= 0;
/** @type {Check} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
/** @type {(...choices: string[]) => Check} */
const oneOf =
  (...choices) =>
  (value) =>
    choices.includes(value);
/** @type {(check: Check) => Check} */
const listOf = (check) => (value) => Array.isArray(value) && value.every(check);
/** @type {(check: Check) => Check} */
const mapOf = (check) => (value) => isObject(value) && Object.values(value).every(check);
/** @type {(fields: Record<string, Check>) => Check} */
const having = (fields) => (value) =>
  isObject(value) && Object.entries(fields).every(([name, check]) => check(value[name]));

const isMessage = having({ role: isText, content: isText });
const isSide = having({ kind: oneOf("text", "chat", "ids"), text: isText });

/**
 * @template Value
 * @param {Value} initial
 * @param {Check} [check] or else anything of the same type
 */
const setting = (initial, check = (value) => typeof value === typeof initial) => ({
  initial,
  check,
});

const MODES = ["text", "ids", "chat", "fim", "two"];

// A setting with `modes` is a switch, which only those modes show.
const SETTINGS = {
  tokenizers: setting(/** @type {string[]} */ ([]), listOf(isText)),
  mode: setting("text", oneOf(...MODES)),
  whitespace: { ...setting(true), modes: MODES },
  showIds: { ...setting(false), modes: MODES },
  differences: { ...setting(false), modes: ["text"] },
  // The tokenizers whose models are asked for their odds.
  asked: { ...setting(/** @type {string[]} */ ([]), listOf(isText)), modes: MODES },
  surprisal: { ...setting(false), modes: MODES },
  bosEos: { ...setting(false), modes: ["text", "chat", "fim", "two"] },
  specials: { ...setting("", oneOf("", "parse", "text")), modes: ["text", "two"] },
  skipSpecial: { ...setting(false), modes: ["ids"] },
  order: { ...setting("psm", oneOf("psm", "megatron", "spm")), modes: ["fim"] },
  markers: { ...setting(""), modes: ["fim"] },
  ids: setting("tensor([[15496, 11, 995, 0, -100, -100]], device='cuda:0')"),
  generate: { ...setting(true), modes: ["chat"] },
  chatForm: setting("list", oneOf("list", "json")),
  request: setting(""),
  maxLength: { ...setting(""), modes: ["chat"] },
  messages: setting(
    [
      { role: "system", content: "Answer in one line." },
      { role: "user", content: "What is a token?" },
    ],
    listOf(isMessage),
  ),
  templates: setting(/** @type {Record<string, string>} */ ({}), mapOf(isText)),
  sides: setting(
    /** @type {{kind: string, text: string, file?: string}[]} */ ([
      { kind: "text", text: "The answer is" },
      { kind: "text", text: "The answer is " },
    ]),
    (value) => listOf(isSide)(value) && value.length === 2,
  ),
  twoOf: { ...setting(""), modes: ["two"] },
  lexer: { ...setting(""), modes: ["text"] },
  lesson: setting(0, isCount),
  present: setting(false),
};

/** @typedef {{[Key in keyof typeof SETTINGS]: (typeof SETTINGS)[Key]["initial"]}} State */

export const DEFAULTS = /** @type {State} */ (
  Object.fromEntries(Object.entries(SETTINGS).map(([key, { initial }]) => [key, initial]))
);

/** Each switch, and the modes that show its control. */
export const SWITCHES = Object.fromEntries(
  Object.entries(SETTINGS).flatMap(([key, it]) => ("modes" in it ? [[key, it.modes]] : [])),
);

export const KEYS = /** @type {(keyof State)[]} */ (Object.keys(SETTINGS));

export const isValid = (/** @type {string} */ key, /** @type {unknown} */ value) =>
  Object.hasOwn(SETTINGS, key) && SETTINGS[/** @type {keyof State} */ (key)].check(value);

/** The defaults, with whatever of `given` is valid. @returns {State} */
export function completed(/** @type {object} */ given) {
  const valid = Object.entries(given).filter(([key, value]) => isValid(key, value));
  return { ...structuredClone(DEFAULTS), ...Object.fromEntries(valid) };
}
