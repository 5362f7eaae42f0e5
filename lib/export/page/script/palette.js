// SPDX-License-Identifier: GPL-2.0-only
// The style sheet's colours, and blends of them.

/** @type {Map<string, string>} */
const known = new Map();

export const forgetColours = () => known.clear();

/** @param {string} name */
export function colour(name) {
  const value = known.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  known.set(name, value);
  return value;
}

/**
 * @param {string} from
 * @param {string} to
 * @param {number} part
 */
export function blend(from, to, part) {
  /** @type {(name: string, at: number) => number} */
  const channel = (name, at) => parseInt(colour(name).slice(at, at + 2), 16);
  return `rgb(${[1, 3, 5].map(at => Math.round(channel(from, at) * (1 - part) + channel(to, at) * part))})`;
}

/** @param {number} position from -1, low, to 1, high */
export function diverging(position) {
  if (Number.isNaN(position)) return colour("unknown");
  return blend("middle", position < 0 ? "low" : "high", Math.min(1, Math.abs(position)));
}
