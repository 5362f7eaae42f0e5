// SPDX-License-Identifier: GPL-2.0-only
// The recordings' metrics, by the rules of lib/analyze/profile/metrics.c.

const FEWEST_SAMPLES = 10, MOST_ERROR = 0.45, LEAST_BOUND = 20;
export const BOUNDS = ["nothing", "front end", "back end", "bad speculation"];

/** @type {Record<string, (a: number, b: number, c: number) => number | boolean>} */
const OPERATORS = {
  "|": (a, b) => a !== 0 || b !== 0,
  "^": (a, b) => !a !== !b,
  "&": (a, b) => a !== 0 && b !== 0,
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => b ? a / b : NaN,
  "%": (a, b) => Math.trunc(a) % Math.trunc(b),
  "n": (a, b) => Math.min(a, b),
  "m": (a, b) => Math.max(a, b),
  "d": (a, b) => b ? a / b : 0,
  "?": (a, b, c) => isNaN(c) ? NaN : c ? a : b,
};

/**
 * @param {Metric} metric
 * @param {number[]} counts one for each of its events
 */
function calculate({ steps }, counts) {
  /** @type {number[]} */
  const values = [];
  for (const [op, a, b, c] of steps)
    values.push(op === "0" ? a ?? NaN : op === "x" ? counts[a] :
      op !== "?" && isNaN(values[a] + values[b]) ? NaN : Number(OPERATORS[op](values[a], values[b], values[c])));
  return values[values.length - 1];
}

/**
 * @param {Metric} metric
 * @param {number[]} counts
 */
const samplesOf = ({ each }, counts) => counts.reduce((sum, count, i) => sum + (count / each[i] || 0), 0);

/**
 * The value, its sampling error, and whether there are enough samples to show it.
 * @param {Metric} metric
 * @param {(event: string) => number} countOf
 */
export function estimate(metric, countOf) {
  const counts = metric.events.map(countOf), value = calculate(metric, counts), samples = samplesOf(metric, counts);
  const error = Math.hypot(...metric.each.map((each, i) => {
    const noise = Math.sqrt(each * (counts[i] || each));
    const [up, down] = [noise, -Math.min(noise, counts[i] / 2)].map(more => Math.abs(calculate(metric, counts.with(i, counts[i] + more)) - value));
    return (up + down) / 2;
  }));
  const sure = samples >= FEWEST_SAMPLES && error <= MOST_ERROR * Math.max(Math.abs(value), metric.scale);
  return { metric, value, error, samples, shown: sure ? value : NaN };
}

/**
 * A place in BOUNDS, or NaN. Of several CPUs' formulas, those of the one with the most samples count.
 * @param {Metric[]} metrics
 * @param {(event: string) => number} countOf
 */
export function boundOf(metrics, countOf) {
  const stalls = metrics.filter(metric => metric.bound).map(metric => estimate(metric, countOf));
  const most = stalls.reduce((a, b) => b.samples > a.samples ? b : a), rivals = stalls.filter(({ metric }) => metric.cpu === most.metric.cpu);
  const largest = Math.max(LEAST_BOUND, ...rivals.map(({ value }) => value));
  // One that is too rough to show matters only if it could be the largest.
  if (most.samples < FEWEST_SAMPLES || rivals.some(({ value, error, shown }) => isNaN(shown) && !(value + error < largest))) return NaN;
  return Math.max(0, BOUNDS.indexOf(rivals.findLast(({ value }) => value === largest)?.metric.bound ?? ""));
}
