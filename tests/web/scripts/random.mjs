// Seeded random values, so that a failure can be had again.

let seed = 1;

export function below(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}

export const pick = (choices) => choices[below(choices.length)];

const PIECES = ["a", "b", " ", "\r", "\n", "\0", "\ufeff", "é", "🦊", "\ud83e", '"', "\\", "#v1.", "%"];

export const text = (most = 30) => Array.from({ length: below(most) }, () => pick(PIECES)).join("");
