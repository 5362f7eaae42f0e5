// SPDX-License-Identifier: GPL-2.0-only
// Sums by time slot, tags, stack and member, and any part of them. Nothing here touches the document.
import { filtersOf } from "./view.js";

/**
 * What dimension__matches() does, by enum match_rule. The rest compare whole values.
 * @type {Record<number, (value: string, item: string) => boolean>}
 */
const MATCHERS = {
  2: (comm, item) => comm === item || (new Blob([comm]).size === 15 && item.startsWith(comm)),
  3: (host, item) => `${host}.`.toLowerCase().startsWith(`${item}.`.toLowerCase()),
  4: (cgroup, item) => `${cgroup}/`[item.startsWith("/") ? "startsWith" : "includes"](
    `/${item.replace(/^\/sys\/fs\/cgroup/, "")}/`.replace(/\/+/g, "/")),
};

/** @param {number[]} stacks as in SumsData */
function unpackStacks(stacks) {
  let size = 0;
  for (let at = 0; at < stacks.length; at += 2 + stacks[at + 1]) size += stacks[at] + stacks[at + 1];
  const frames = new Int32Array(size), paths = [];
  for (let at = 0, start = 0, end = 0; at < stacks.length;) {
    frames.copyWithin(end, start, start + stacks[at]);
    start = end;
    end += stacks[at++];
    for (let left = stacks[at++]; left > 0; left--) frames[end++] = stacks[at++];
    paths.push(frames.subarray(start, end));
  }
  return paths;
}

export class Sums {
  /**
   * @param {SumsData} data
   * @param {Int32Array[]} paths each stack's frames, root first
   * @param {Int32Array} cells those that count
   * @param {number} from the first slot that counts
   * @param {number} to the one after the last
   */
  constructor(data, paths = unpackStacks(data.stacks), cells = Int32Array.from(data.cells.stack.keys()),
    from = 0, to = data.slots.samples.length) {
    this.data = data;
    this.paths = paths;
    this.cells = cells;
    this.from = from;
    this.to = to;
    this.since = Math.max(data.since, this.slotStart(from));
    this.until = Math.min(data.until, this.slotStart(to));
  }

  /** @param {number} slot */
  slotStart(slot) {
    return this.data.start + slot * this.data.step;
  }

  /**
   * The range grows to whole slots.
   * @param {URLSearchParams} selection
   * @param {PageData["rules"]} rules
   */
  narrow(selection, rules) {
    const { data } = this, filters = filtersOf(selection);
    const [since, until] = ["since", "until"].map(key => (Date.parse(selection.get(key) ?? "") - data.start) / data.step);
    const from = Math.min(this.to, Math.max(0, Math.floor(since) || 0));
    const to = Math.max(from, Math.min(this.to, Number.isNaN(until) ? Infinity : Math.ceil(until)));
    // The values of one key are alternatives.
    const passes = data.tags.map(pairs => new Map(pairs)).map(tags =>
      filters.every(([key]) => filters.some(([other, item]) =>
        other === key && (MATCHERS[rules[key]] ?? Object.is)(tags.get(key) ?? "", item))) &&
      !(selection.has("no-idle") && tags.get("label:wait") === "idle"));
    const { slot, tags } = data.cells;
    const cells = this.cells.filter(cell => slot[cell] >= from && slot[cell] < to && passes[tags[cell]]);
    return new Sums(data, this.paths, cells, from, to);
  }

  /** @param {number[]} bySlot */
  overSlots(bySlot) {
    return bySlot.slice(this.from, this.to).reduce((sum, value) => sum + value, 0);
  }

  get samples() {
    return this.cells.reduce((sum, cell) => sum + this.data.cells.samples[cell], 0);
  }

  /**
   * Those that make up a member's total: for a level, only those of the last slot that was recorded.
   * @param {number} member
   */
  cellsOf(member) {
    const { members, slots: { recorded }, cells: { slot } } = this.data;
    let last = this.to - 1;
    while (last > this.from && !recorded[last]) last--;
    return members[member].level ? this.cells.filter(cell => slot[cell] === last) : this.cells;
  }

  /** @param {number} member */
  byStack(member) {
    const sums = new Float64Array(this.paths.length), { stack, values } = this.data.cells;
    for (const cell of this.cellsOf(member)) sums[stack[cell]] += values[member][cell];
    return sums;
  }

  /**
   * @param {string} key a tag's, or "function" for the leaf
   * @returns {(cell: number) => string} "" for a cell without that tag
   */
  namer(key) {
    const { data: { cells, names, tags }, paths } = this;
    const values = tags.map(set => new Map(set).get(key) ?? "");
    return key === "function" ? cell => names[paths[cells.stack[cell]].at(-1) ?? 0] : cell => values[cells.tags[cell]];
  }

  /**
   * A member's weight in each slot, for each name that nameOf gives a cell. The largest is first.
   * @param {(cell: number) => string | null} nameOf null leaves the cell out
   * @param {number} member
   */
  series(nameOf, member, cells = this.cells) {
    /** @type {Map<string, {name: string, total: number, bySlot: Map<number, number>}>} */
    const all = new Map(), { slot, values } = this.data.cells;
    for (const cell of cells) {
      const name = nameOf(cell), value = values[member][cell];
      if (name === null || !value) continue;
      const one = all.get(name) ?? { name, total: 0, bySlot: new Map() };
      one.total += value;
      one.bySlot.set(slot[cell], (one.bySlot.get(slot[cell]) ?? 0) + value);
      all.set(name, one);
    }
    return [...all.values()].sort((a, b) => b.total - a.total || a.name.localeCompare(b.name));
  }

  /** For each key by which samples can be filtered, its values. */
  choices() {
    /** @type {Map<string, Set<string>>} */
    const choices = new Map();
    for (const set of new Set(this.cells.map(cell => this.data.cells.tags[cell])))
      for (const [key, value] of this.data.tags[set])
        if (!["line", "pmu", "tid"].includes(key)) choices.set(key, (choices.get(key) ?? new Set()).add(value));
    return choices;
  }

  /** @param {string} name */
  member(name) {
    return this.data.members.findIndex(member => member.name === name);
  }
}
