// SPDX-License-Identifier: GPL-2.0-only
// The profile as a tree, and the sums over it. Nothing here touches the document.
"use strict";

// Stacks come sorted, each as [frames shared with the one before, new frames, those frames...].
// So a node is a run of stacks, and its weight in any column is the difference of two running sums.
// Nodes are numbered in preorder; node 0 is the root, and a subtree ends before end[node].
class Tree {
  constructor({ stacks, columns, names }) {
    let size = 1;
    for (let at = 0; at < stacks.length; at += 2 + stacks[at + 1]) size += stacks[at + 1];
    for (const field of ["frame", "parent", "depth", "end", "firstStack", "endStack"])
      this[field] = new Int32Array(size);
    this.size = size;
    this.nrFrames = names.length;
    this.frame[0] = this.parent[0] = -1;
    this.leaves = [];
    this.grow(stacks);
    this.sums = columns.map(Tree.runningSums);
  }

  static runningSums(column) {
    const sums = new Float64Array(column.length + 1);
    column.forEach((value, i) => { sums[i + 1] = sums[i] + value; });
    return sums;
  }

  grow(stacks) {
    let open = 0, next = 1;
    const closeBelow = depth => {
      for (; open >= 0 && this.depth[open] > depth; open = this.parent[open]) {
        this.end[open] = next;
        this.endStack[open] = this.leaves.length;
      }
    };
    for (let at = 0; at < stacks.length;) {
      closeBelow(stacks[at++]);
      for (let left = stacks[at++]; left > 0; left--) {
        this.frame[next] = stacks[at++];
        this.parent[next] = open;
        this.depth[next] = this.depth[open] + 1;
        this.firstStack[next] = this.leaves.length;
        open = next++;
      }
      this.leaves.push(open);
    }
    closeBelow(-1);
  }

  weight(sums, node = 0) {
    return sums[this.endStack[node]] - sums[this.firstStack[node]];
  }

  share(sums, node) {
    return this.weight(sums, node) / (this.weight(sums) || 1);
  }

  // A stack counts once, however many of its frames match.
  matchedShare(sums, matches) {
    let weight = 0;
    for (let node = 1; node < this.size;) {
      if (!matches[this.frame[node]]) {
        node++;
        continue;
      }
      weight += this.weight(sums, node);
      node = this.end[node];
    }
    return weight / (this.weight(sums) || 1);
  }

  selfByFrame(sums) {
    const self = new Float64Array(this.nrFrames);
    this.leaves.forEach((leaf, i) => { if (leaf) self[this.frame[leaf]] += sums[i + 1] - sums[i]; });
    return self;
  }

  // Of a recursive function, only the outermost call counts.
  totalByFrame(sums) {
    const total = new Float64Array(this.nrFrames), countedTo = new Int32Array(this.nrFrames);
    for (let node = 1; node < this.size; node++) {
      const frame = this.frame[node];
      if (node < countedTo[frame]) continue;
      countedTo[frame] = this.end[node];
      total[frame] += this.weight(sums, node);
    }
    return total;
  }
}

// Plain text where some name holds it, since names are full of [], * and (); else a pattern.
function findNames(names, query) {
  const text = query.toLowerCase();
  const plain = names.map(name => name.toLowerCase().includes(text));
  if (plain.includes(true)) return plain;
  try {
    const pattern = new RegExp(query, "i");
    return names.map(name => pattern.test(name));
  } catch {
    return plain;
  }
}

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const format = {
  count: value => wholeNumbers.format(value),
  percent: share => `${(100 * share).toFixed(2)}%`,
  change: share => `${share < 0 ? "\u2212" : "+"}${format.percent(Math.abs(share))}`,
  ratio: value => Number.isFinite(value) ? threeDigits.format(value) : "\u2013",
  span(ns) {
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]].find(([s]) => ns >= s) ?? [1, "ns"];
    return `${ns >= 1e12 ? format.count(ns / size) : threeDigits.format(ns / size)} ${unit}`;
  },
  amount: (member, value) => member.nanoseconds ? format.span(value) : format.count(value),
};
