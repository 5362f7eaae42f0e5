// SPDX-License-Identifier: GPL-2.0-only
// What the graph's widths and colours mean, and the table's columns.
import * as format from "./format.js";
import { BOUNDS, boundOf, estimate } from "./metrics.js";
import { blend, colour, diverging } from "./palette.js";
import { KINDS } from "./stacks.js";

/**
 * @import { Stacks } from "./stacks.js"
 * @import { Tree } from "./tree.js"
 * @import { View } from "./view.js"
 * @typedef {{name: string, low: string, high: string, position: (node: number) => number}} Scale
 * @typedef {{title: string, values: Float64Array, text: (value: number) => string, minor?: boolean}} Column
 */

// Narrower frames than this do not stretch a scale.
const LEAST_SHARE = 0.005;

// Every share is of the whole selection, whatever the graph shows of it.
class Measure {
  /**
   * @param {Stacks} stacks
   * @param {Tree} tree
   * @param {View} view
   */
  constructor(stacks, tree, view) {
    this.stacks = stacks;
    this.tree = tree;
    this.member = Math.max(0, this.find(view.get("event")));
    /** The running sums that give the widths. */
    this.widths = tree.sums[this.member];
    /** @type {Scale | null} */
    this.scale = null;
  }

  /** @param {string} name */
  find(name) {
    return this.stacks.members.findIndex(member => member.name === name);
  }

  /**
   * @param {number} column
   * @param {number[]} nodes
   */
  share(column, nodes) {
    const weight = nodes.reduce((sum, node) => sum + this.tree.weight(this.tree.sums[column], node), 0);
    return weight / (this.stacks.totals[column] || 1);
  }

  /**
   * @param {Float64Array} byFrame
   * @param {number} column
   */
  shares(byFrame, column) {
    return byFrame.map(value => value / (this.stacks.totals[column] || 1));
  }

  /**
   * One side's metrics and bound, for things of which weightOf() gives the weight in a column.
   * @param {number} side
   * @param {number} count of things
   * @param {(column: number, thing: number) => number} weightOf
   * @returns {Column[]}
   */
  metricColumns(side, count, weightOf) {
    const { members, metrics: { [side]: metrics }, diff } = this.stacks, suffix = diff ? [" before", " after"][side] : "";
    const columns = new Map(members.map(({ name }, i) => [name, side * members.length + i]));
    /** @param {(countOf: (event: string) => number) => number} figure */
    const all = figure => Float64Array.from({ length: count }, (_, thing) => figure(event => weightOf(columns.get(event) ?? 0, thing)));
    return [
      ...metrics.map(metric => ({ title: metric.title + suffix, values: all(countOf => estimate(metric, countOf).shown), text: format.ratio })),
      ...metrics.some(metric => metric.bound) ? [{
        title: `bound${suffix}`, values: all(countOf => boundOf(metrics, countOf)), text: (/** @type {number} */ place) => BOUNDS[place] ?? format.ratio(NaN),
      }] : [],
    ];
  }

  /** @param {number} node */
  describeMetrics(node) {
    return this.stacks.metrics.flatMap((_, side) => this.metricColumns(side, 1, column => this.tree.weight(this.tree.sums[column], node)))
      .map(({ title, values, text }) => `${title} ${text(values[0])}`);
  }

  /**
   * Of each function's own code.
   * @param {Int32Array} paths
   */
  metricsByFrame(paths) {
    const { stacks } = this, selves = stacks.metrics.flat().length ? stacks.columns.map((_, i) => stacks.selfByFrame(paths, i)) : [];
    return stacks.metrics.flatMap((_, side) => this.metricColumns(side, stacks.frames.length, (column, frame) => selves[column][frame]));
  }

  /**
   * The largest finite deviation among the frames that are wide enough to matter.
   * @param {(node: number) => number} deviation
   */
  spread(deviation) {
    const { tree, widths } = this, least = LEAST_SHARE * tree.weight(widths, 0);
    let largest = 0;
    for (let node = 0; node < tree.size;) {
      const wide = tree.weight(widths, node) >= least, size = wide ? Math.abs(deviation(node)) : 0;
      if (Number.isFinite(size)) largest = Math.max(largest, size);
      node = wide ? node + 1 : tree.end[node];
    }
    return largest;
  }

  /** @param {number} node */
  colour(node) {
    if (this.scale) return diverging(this.scale.position(node));
    const frame = this.tree.frame[node], kind = KINDS[node ? this.stacks.frames[frame].kind : 0];
    return ["user", "kernel", "runtime"].includes(kind) ? blend(kind, `${kind}-2`, frame * 0.618 % 1) : colour(kind);
  }
}

export class ProfileMeasure extends Measure {
  /** @param {ConstructorParameters<typeof Measure>} given */
  constructor(...given) {
    super(...given);
    const [over, under] = ["colour", "per"].map(key => this.find(given[2].get(key)));
    /** The two members of the ratio that gives the colours, or null. */
    this.ratio = over < 0 || this.stacks.members.length < 2 ? null : [over, under < 0 || under === over ? Number(!over) : under];
    this.ratioName = this.ratio?.map(member => this.stacks.members[member])
      .map(({ name, nanoseconds }) => nanoseconds ? `ms of ${name}` : name).join(" per ") ?? "";
    this.unlike = new Set(this.ratio?.map(member => this.stacks.members[member].alike)).size > 1;
    if (!this.ratio) return;

    // Logarithmic, with the whole graph's ratio in the middle.
    const whole = this.ratioOf(0), doublings = (/** @type {number} */ node) => Math.log2(this.ratioOf(node) / whole);
    const reach = Math.min(3, Math.max(0.5, this.spread(doublings)));
    this.scale = {
      name: this.unlike ? `No ${this.ratioName}: they were not counted at the same levels and times` :
        `${this.ratioName}, ${format.ratio(whole)} overall:`,
      low: format.ratio(whole / 2 ** reach),
      high: format.ratio(whole * 2 ** reach),
      position: (/** @type {number} */ node) => doublings(node) / reach,
    };
  }

  /**
   * A clock is taken in milliseconds, since counts per nanosecond are hard to read.
   * @param {(member: number) => number} weightOf
   */
  divide(weightOf) {
    const [above, below] = (this.ratio ?? []).map(member => weightOf(member) / (this.stacks.members[member].nanoseconds ? 1e6 : 1));
    const few = this.ratio?.some(member => weightOf(member) < this.stacks.members[member].enough);
    return below && !few && !this.unlike ? above / below : NaN;
  }

  /** @param {number} node */
  ratioOf(node) {
    return this.divide(member => this.tree.weight(this.tree.sums[member], node));
  }

  /** @param {number} node */
  describe(node) {
    const texts = this.stacks.members.map((member, i) => `${member.name} ` +
      `${member.estimate ? "~" : ""}${format.amount(member, this.tree.weight(this.tree.sums[i], node))} (${format.percent(this.share(i, [node]))})`);
    texts.unshift(...texts.splice(this.member, 1));
    texts.splice(1, 0, ...this.describeMetrics(node));
    return this.ratio ? [...texts, `${format.ratio(this.ratioOf(node))} ${this.ratioName}`] : texts;
  }

  /** @param {number[]} nodes */
  describeShare(nodes) {
    return `${format.percent(this.share(this.member, nodes))} of ${this.stacks.members[this.member].name}`;
  }

  /**
   * The table is sorted by the first of these until the reader picks another.
   * @param {Int32Array} paths
   * @returns {Column[]}
   */
  columns(paths) {
    const { stacks, member } = this, selves = stacks.members.map((_, i) => stacks.selfByFrame(paths, i));
    const ratios = selves[0].map((_, frame) => this.divide(each => selves[each][frame]));
    return [
      { title: "Self", values: this.shares(selves[member], member), text: format.percent },
      { title: "Total", values: this.shares(stacks.totalByFrame(paths, member), member), text: format.percent },
      ...this.metricsByFrame(paths),
      ...stacks.members.map((each, i) => ({ title: `${each.estimate ? "~" : ""}${each.name}`, values: selves[i], text: format.amount.bind(null, each), minor: true })),
      ...this.ratio ? [{ title: this.ratioName, values: ratios, text: format.ratio }] : [],
    ];
  }
}

// Each side is scaled to its own total, so that a longer or busier range does not look like a change.
export class DiffMeasure extends Measure {
  /** @param {ConstructorParameters<typeof Measure>} given */
  constructor(...given) {
    super(...given);
    this.sides = [this.member, this.stacks.members.length + this.member];
    const [before, after] = this.sides.map(column => this.shares(this.tree.sums[column], column));
    const side = given[2].get("side");
    this.widths = side === "before" ? before : side === "after" ? after : before.map((sum, i) => sum + after[i]);
    const most = Math.max(0.01, this.spread(node => this.change(node)));
    this.scale = {
      name: "Change in share:", low: format.change(-most), high: format.change(most), position: (/** @type {number} */ node) => this.change(node) / most,
    };
  }

  /** @param {number} node */
  change(node) {
    return this.share(this.sides[1], [node]) - this.share(this.sides[0], [node]);
  }

  /** @param {number} node */
  describe(node) {
    const sides = this.sides.map((column, after) => `${after ? "after" : "before"} ${format.percent(this.share(column, [node]))} ` +
      `(${format.amount(this.stacks.members[this.member], this.tree.weight(this.tree.sums[column], node))})`);
    return [format.change(this.change(node)), ...sides, ...this.describeMetrics(node)];
  }

  /** @param {number[]} nodes */
  describeShare(nodes) {
    const [before, after] = this.sides.map(column => format.percent(this.share(column, nodes)));
    return `${before} before, ${after} after`;
  }

  /**
   * @param {Int32Array} paths
   * @returns {Column[]}
   */
  columns(paths) {
    const shares = /** @type {const} */ ([["Self", "selfByFrame"], ["Total", "totalByFrame"]]).flatMap(([title, byFrame], total) => {
      const [before, after] = this.sides.map(column => this.shares(this.stacks[byFrame](paths, column), column));
      return [
        { title: `${title} change`, values: after.map((share, i) => share - before[i]), text: format.change, minor: Boolean(total) },
        { title: `${title} before`, values: before, text: format.percent, minor: true },
        { title: `${title} after`, values: after, text: format.percent, minor: true },
      ];
    });
    return [...shares, ...this.metricsByFrame(paths)];
  }
}
