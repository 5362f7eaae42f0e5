// SPDX-License-Identifier: GPL-2.0-only
// Numbers and times as the page writes them.

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const DAY = 86_400_000;
/** @type {[number, string][]} */
const UNITS = [[DAY * 1e6, "d"], [3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]];

/** @param {number} value */
export const count = value => wholeNumbers.format(value);
/** @param {number} share */
export const percent = share => `${(100 * share).toFixed(2)}%`;
/** @param {number} share */
export const change = share => `${share < 0 ? "\u2212" : "+"}${percent(Math.abs(share))}`;
/** @param {number} value */
export const ratio = value => Number.isFinite(value) ? threeDigits.format(value) : "\u2013";

/** @param {number} value */
export const short = value => compact.format(value);

/** @param {number} ns */
export function span(ns) {
  const [length, unit] = UNITS.find(([least]) => ns >= least) ?? [1, "ns"];
  return `${threeDigits.format(ns / length)} ${unit}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10))), scaled = bytes / 1024 ** power;
  return `${(scaled < 1000 ? threeDigits : wholeNumbers).format(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {Member} member
 * @param {number} value
 */
export const amount = (member, value) => member.nanoseconds ? span(value) : member.bytes ? size(value) : count(value);

/**
 * In the recording's zone, with as many decimals as the time has.
 * @param {number} time
 * @param {number | null} utcOffset null for samples without a wall clock, which count seconds
 * @param {boolean} withDate
 */
export function moment(time, utcOffset, withDate) {
  if (utcOffset === null) return `${Math.round(time) / 1000} s`;
  const text = new Date(time + 1000 * utcOffset).toISOString().replace("T", " ").replace(/\.?0*Z/, "");
  return withDate ? text : text.slice(11);
}

/**
 * @param {number} since
 * @param {number} until
 * @param {number | null} utcOffset
 */
export function range(since, until, utcOffset) {
  const [from, to] = [since, until].map(time => moment(time, utcOffset, true));
  const sameDay = utcOffset !== null && from.slice(0, 10) === to.slice(0, 10);
  return `${from} to ${sameDay ? to.slice(11) : to}`;
}

/** @param {number | null} utcOffset */
export function zone(utcOffset) {
  if (utcOffset === null) return "no wall clock";
  const clock = new Date(1000 * Math.abs(utcOffset)).toISOString().slice(11, 16);
  return utcOffset ? `UTC${utcOffset < 0 ? "\u2212" : "+"}${clock}` : "UTC";
}
