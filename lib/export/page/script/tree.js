// SPDX-License-Identifier: GPL-2.0-only
// Paths as a tree. Nothing here touches the document.
//
// The paths are sorted, so a node is a run of them, and its weight in any column is the difference of two
// running sums. Nodes are numbered in preorder; node 0 is the root, and a subtree ends before end[node].

/**
 * @param {Int32Array} a
 * @param {Int32Array} b
 */
function shared(a, b) {
  const most = Math.min(a.length, b.length);
  let at = 0;
  while (at < most && a[at] === b[at]) at++;
  return at;
}

export class Tree {
  /**
   * @param {(Int32Array | null)[]} given
   * @param {Float64Array[]} columns a weight for each of those
   */
  constructor(given, columns) {
    const paths = /** @type {Int32Array[]} */ (given);
    /** Which of the given paths each sorted one is. */
    this.order = Int32Array.from([...given.keys()].filter(i => given[i]).sort((a, b) => {
      const at = shared(paths[a], paths[b]);
      return (paths[a][at] ?? -1) - (paths[b][at] ?? -1);
    }));
    const common = this.order.map((path, i) => i && shared(paths[this.order[i - 1]], paths[path]));
    const size = this.size = this.order.reduce((sum, path, i) => sum + paths[path].length - common[i], 1);

    this.frame = new Int32Array(size).fill(-1);
    this.parent = new Int32Array(size).fill(-1);
    this.depth = new Int32Array(size);
    this.end = new Int32Array(size).fill(size);
    this.firstPath = new Int32Array(size);
    this.endPath = new Int32Array(size).fill(this.order.length);
    for (let i = 0, open = 0, next = 1; i < this.order.length; i++) {
      for (; this.depth[open] > common[i]; open = this.parent[open]) {
        this.end[open] = next;
        this.endPath[open] = i;
      }
      for (const frame of paths[this.order[i]].subarray(common[i])) {
        this.frame[next] = frame;
        this.parent[next] = open;
        this.depth[next] = this.depth[open] + 1;
        this.firstPath[next] = i;
        open = next++;
      }
    }
    this.sums = columns.map(column => {
      const sums = new Float64Array(this.order.length + 1);
      this.order.forEach((path, i) => { sums[i + 1] = sums[i] + column[path]; });
      return sums;
    });
  }

  /**
   * @param {Float64Array} sums
   * @param {number} node
   */
  weight(sums, node) {
    return sums[this.endPath[node]] - sums[this.firstPath[node]];
  }

  /**
   * The given paths that pass through a node.
   * @param {number} node
   */
  pathsOf(node) {
    return this.order.subarray(this.firstPath[node], this.endPath[node]);
  }

  /** @param {number} node */
  *children(node) {
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) yield child;
  }

  /**
   * The frames from the root down to a node.
   * @param {number} node
   */
  trail(node) {
    const frames = [];
    for (; node > 0; node = this.parent[node]) frames.push(this.frame[node]);
    return frames.reverse();
  }

  /**
   * The outermost nodes within one that have a matching frame. No path passes through two of them.
   * @param {boolean[]} matches for each frame
   * @param {number} within
   */
  matching(matches, within) {
    const nodes = [];
    for (let node = within; node < this.end[within];) {
      const match = matches[this.frame[node]];
      if (match) nodes.push(node);
      node = match ? this.end[node] : node + 1;
    }
    return nodes;
  }
}
