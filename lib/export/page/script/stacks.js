// SPDX-License-Identifier: GPL-2.0-only
// The distinct stacks of one selection, or of two side by side. Nothing here touches the document.

/** @import { Sums } from "./sums.js" */

// As enum flame_kind has them.
export const KINDS = ["process", "user", "kernel", "unknown", "runtime", "cut"];

/** @typedef {{name: string, kind: number, binary: string, family: string}} Frame */

/** @param {Sums} sums */
const framesOf = ({ data }) => data.names.map((name, i) =>
  ({ name, kind: data.kinds[i], binary: data.binaries[data.binaryOf[i]], family: data.families[data.binaryOf[i]] }));

/**
 * Each side's frames. Unnamed functions move with every build, so they are one where there are several.
 * @param {Sums[]} sides
 */
function framesAcrossBuilds(sides) {
  const builds = sides.flatMap(({ data }) => data.builds), last = new Map(builds);
  const rebuilt = new Set(builds.filter(([family, build]) => build !== last.get(family)).map(([family]) => family));
  const files = new Map(sides.flatMap(framesOf).map(({ family, binary }) => [family, binary]));
  return sides.map(side => framesOf(side).map(frame =>
    KINDS[frame.kind] === "unknown" && rebuilt.has(frame.family) ? { ...frame, name: `${files.get(frame.family)}+0x*` } : frame));
}

/**
 * The frames of two sides, in order of name, and where each side's went. A deploy may change the
 * version in a binary's name.
 * @param {Frame[][]} sides
 */
function joinFrames(sides) {
  /** @param {Frame} frame */
  const keyOf = frame => `${frame.name}\n${frame.family}\n${KINDS[frame.kind] === "process"}`;
  const byKey = new Map(sides.flat().map(frame => [keyOf(frame), frame])), keys = [...byKey.keys()].sort();
  const places = new Map(keys.map((key, i) => [key, i]));
  return {
    frames: keys.map(key => /** @type {Frame} */ (byKey.get(key))),
    moved: sides.map(frames => frames.map(frame => places.get(keyOf(frame)) ?? 0)),
  };
}

export class Stacks {
  /** @param {Sums[]} sides one, or before and after */
  constructor(sides) {
    const joined = sides.length > 1 ? joinFrames(framesAcrossBuilds(sides)) : null;
    this.diff = Boolean(joined);
    this.frames = joined?.frames ?? framesOf(sides[0]);
    this.members = sides[0].data.members.filter(({ name }) => sides.every(side => side.member(name) >= 0));
    /** Each side's own. */
    this.metrics = sides.map(side => side.data.metrics.filter(({ events }) => events.every(event => this.members.some(({ name }) => name === event))));

    const weights = sides.map(side => this.members.map(({ name }) => side.byStack(side.member(name))));
    const kept = sides.flatMap((side, s) =>
      [...side.paths.keys()].filter(stack => weights[s].some(each => each[stack])).map(stack => ({ s, stack })));
    /** Root first, which is the process. */
    this.paths = kept.map(({ s, stack }) =>
      joined ? sides[s].paths[stack].map(frame => joined.moved[s][frame]) : sides[s].paths[stack]);
    /** For each side and each of its members, a weight for each path. */
    this.columns = weights.flatMap((members, side) =>
      members.map(each => Float64Array.from(kept, ({ s, stack }) => s === side ? each[stack] : 0)));
    this.totals = this.columns.map(column => column.reduce((sum, value) => sum + value, 0));
  }

  /**
   * The paths as a graph shows them; null for one that it leaves out.
   * @param {string} graph "" from the roots, "leaves", "callers" or "callees"
   * @param {string} name of the function, for the last two
   */
  shaped(graph, name) {
    const named = this.frames.map(frame => frame.name === name && KINDS[frame.kind] !== "process");
    /** @param {Int32Array} path */
    const fromFunction = path => {
      const at = path.findIndex(frame => named[frame]);
      return at < 0 ? null : path.subarray(at);
    };
    const turned = graph === "leaves" || graph === "callers" ? this.paths.map(path => path.slice().reverse()) : this.paths;
    return graph === "callers" || graph === "callees" ? turned.map(fromFunction) : turned;
  }

  /**
   * @param {Int32Array} paths those that count
   * @param {number} column
   */
  selfByFrame(paths, column) {
    const self = new Float64Array(this.frames.length), weights = this.columns[column];
    for (const path of paths) self[this.paths[path][this.paths[path].length - 1]] += weights[path];
    return self;
  }

  /**
   * A path counts once for a recursive function.
   * @param {Int32Array} paths
   * @param {number} column
   */
  totalByFrame(paths, column) {
    const total = new Float64Array(this.frames.length), counted = new Int32Array(this.frames.length).fill(-1);
    for (const path of paths) {
      const frames = this.paths[path], weight = this.columns[column][path];
      for (let i = 0; weight && i < frames.length; i++) {
        if (counted[frames[i]] !== path) total[frames[i]] += weight;
        counted[frames[i]] = path;
      }
    }
    return total;
  }
}
