// SPDX-License-Identifier: GPL-2.0-only
// The whole view is in the address. A selection's keys are the options of perfrecd-ctl.

const BEFORE = "before.";

/** @typedef {Record<string, string | string[] | null>} Changes null or "" takes a key away */

export class View {
  /**
   * @param {string} initial for an address that has no view
   * @param {string[]} filters the names of the dimensions that have one
   * @param {() => void} show called after every change
   */
  constructor(initial, filters, show) {
    this.selectionKeys = ["source", "since", "until", ...filters, "no-idle"];
    this.initial = initial;
    this.show = show;
    this.keys = this.read();
    for (const type of ["hashchange", "pageshow"])
      addEventListener(type, () => {
        this.keys = this.read();
        show();
      });
  }

  read() {
    return new URLSearchParams(location.hash.slice(1) || this.initial);
  }

  /** @param {string} key */
  get(key) {
    return this.keys.get(key) ?? "";
  }

  /**
   * @param {Changes} changes
   * @param {boolean} step whether Back undoes it
   */
  set(changes, step = true) {
    const before = this.keys.toString();
    for (const [key, value] of Object.entries(changes)) {
      this.keys.delete(key);
      for (const each of value ? [value].flat() : []) this.keys.append(key, each);
    }
    if (this.keys.toString() === before) return;
    this.show();
    const address = `#${this.keys.toString() || (this.initial && "source=0")}`;
    history[step ? "pushState" : "replaceState"](null, "", address);
  }

  selection(prefix = "") {
    return new URLSearchParams(this.selectionKeys.flatMap(key => this.keys.getAll(prefix + key).map(value => [key, value])));
  }

  /** What a diff compares the selection with, or null. */
  baseline() {
    return this.get("diff") ? this.selection(BEFORE) : null;
  }

  /** @param {URLSearchParams | null} selection */
  setBaseline(selection) {
    const changes = this.selectionKeys.map(key => [BEFORE + key, selection?.getAll(key) ?? null]);
    this.set({ ...Object.fromEntries(changes), diff: selection && "1", sort: null });
  }

  /**
   * @param {number} since
   * @param {number} until
   */
  setRange(since, until) {
    this.set({ since: isoTime(since), until: isoTime(until), follow: null });
  }

  /**
   * @param {string} key as tags have it
   * @param {string} value "" for any
   */
  setFilter(key, value) {
    const label = `${key.slice("label:".length)}=`;
    const others = this.keys.getAll("label").filter(each => !each.startsWith(label));
    this.set(key.startsWith("label:") ? { label: value ? [...others, label + value] : others } : { [key]: value });
  }
}

/** @param {number} time */
export const isoTime = time => new Date(time).toISOString().replace(".000", "");

/** @param {string | number} time as Marks has it */
export const timeOf = time => typeof time === "number" ? 1000 * time : Date.parse(time);

/**
 * A selection's filters, under the keys that tags have.
 * @param {Iterable<[string, string]>} selection
 * @returns {[key: string, value: string][]}
 */
export function filtersOf(selection) {
  return [...selection].filter(([key]) => !["source", "since", "until", "no-idle"].includes(key)).map(([key, value]) => {
    const equals = value.indexOf("=");
    return key === "label" ? [`label:${value.slice(0, equals)}`, value.slice(equals + 1)] : [key, value];
  });
}

/** @param {string} key */
export const tagTitle = key => key === "comm" ? "process" : key.replace(/^label:/, "");
