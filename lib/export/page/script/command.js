// SPDX-License-Identifier: GPL-2.0-only
// The command line that gives the numbers on the page.
import { isoTime } from "./view.js";

/**
 * @import { Side } from "./heading.js"
 * @import { Sums } from "./sums.js"
 * @import { View } from "./view.js"
 */

/** @param {string} word */
const quoted = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/**
 * A range is given as the one that was summed, which whole slots or the passing of time may make another.
 * @param {Side} side
 * @param {Sums} sums
 * @param {string} prefix
 */
function optionsOf({ source, selection }, sums, prefix) {
  const given = [...source.filters, ...selection], narrowed = prefix || given.some(([key]) => key === "since" || key === "until");
  // A range leaves out its end, where an open one has its last sample.
  const asked = Date.parse(new Map(given).get("until") ?? "");
  const until = Number.isNaN(asked) ? Math.floor(sums.until) + 1 : Math.max(asked, Math.ceil(sums.until));
  const range = narrowed ? [["since", isoTime(Math.floor(sums.since))], ["until", isoTime(until)]] : [];
  return [...sums.data.utcOffset === null ? [] : range, ...given.filter(([key]) => !["source", "since", "until"].includes(key))]
    .flatMap(([key, value]) => key === "no-idle" ? [`--${prefix}${key}`] : [`--${prefix}${key}`, value]);
}

/**
 * @param {View} view
 * @param {Side[]} sides
 * @param {Sums[]} all
 */
export function commandFor(view, sides, all) {
  const graph = view.get("graph"), event = view.get("event"), diff = sides.length > 1;
  const sources = [...new Set(sides.flatMap(side => side.source.words))];
  const options = sides.flatMap((side, i) => optionsOf(side, all[i], diff && !i ? "base-" : ""));
  const shape = diff ? ["--base-alone", "--by", "function"] : graph === "callers" || graph === "callees" ? [`--${graph}`, view.get("function")] : [];
  return ["perfrecd-ctl", diff ? "diff" : "report", ...sources, ...options, ...event ? ["--event", event] : [], ...shape]
    .map(quoted).join(" ");
}
