// SPDX-License-Identifier: GPL-2.0-only
// What the page is given: lib/export/sums.c writes SumsData, and lib/export/html.c PageData.

interface Member {
  name: string;
  nanoseconds: boolean;
  bytes: boolean;
  // Each slot has what there was at its end, so slots do not add up.
  level: boolean;
  // It was only read at another event's samples.
  estimate: boolean;
  // Equal for members that were counted at the same levels and in the same recordings.
  alike: number;
  // The weight of as many samples as a ratio needs.
  enough: number;
}

// One that is true of any code, and whose events are members.
interface Metric {
  title: string;
  cpu: string;
  // The kind of stall that it measures, if it is one of top-down's.
  bound?: string;
  scale: number;
  events: string[];
  // The mean weight of a sample of each event.
  each: number[];
  // As in lib/perfdata/formula.h: an operator and its operands, or "0" and a number. The last gives the value.
  steps: [string, number, number, number][];
}

// A share that is part / whole, with a number of each for every slot.
interface QualityShare {
  name: string;
  part: number[];
  whole: number[];
  ideal: number;
  cause?: string;
}

// Sums by time slot, tags, stack and member. Times are milliseconds.
interface SumsData {
  members: Member[];
  metrics: Metric[];
  // The frames, in order of name.
  names: string[];
  kinds: number[];
  binaries: string[];
  // The name of each of those, without its version.
  families: string[];
  /** [family, build] of those that have unnamed functions. */
  builds: [string, string][];
  binaryOf: number[];
  // Root first, each as: how many frames it shares with the one before, how many follow, those.
  stacks: number[];
  // Sets of pairs. A key is the name of a dimension, or label:KEY.
  tags: [string, string][][];
  cells: { stack: number[], slot: number[], tags: number[], samples: number[], values: number[][] };

  since: number;
  until: number;
  start: number;
  step: number;
  // In seconds; null if the samples have no wall clock.
  utcOffset: number | null;
  slots: { samples: number[], lost: number[], recorded: number[] };
  quality: QualityShare[];
  hosts: string[];
  origin: string;
  notes: string[];
}

// What the verb changes gives. A time is in ISO 8601, or in seconds if there is no wall clock.
interface Marks {
  changes: {
    function: string, binary: string, since: string | number, until: string | number, before: number, after: number,
    ratio: { name: string, before: number, after: number } | null, follows: string | null,
  }[];
  deploys: { time: string | number, label: string, program: string | null, container?: string, from: string,
    to: string }[];
  kills?: { time: string, pid: number, comm: string }[];
}

interface SourceData {
  name: string;
  // What names it on a command line, and the options that narrowed an export.
  words: string[];
  filters: [string, string][];
  // An exported page has these two inside it.
  sums?: SumsData;
  marks?: Marks;
}

interface PageData {
  title: string;
  // For each dimension that has a filter, its enum match_rule.
  rules: Record<string, number>;
  // The view when the address has none.
  view: string;
  sources: SourceData[];
}

declare class Dygraph {
  constructor(element: HTMLElement, rows: number[][], options: object);
  destroy(): void;
  getArea(): { x: number, y: number, w: number, h: number };
  toDomXCoord(x: number): number;
  toDataXCoord(x: number): number;
  static Plugins: { Axes: object, Grid: object };
  static dateTicker: Function;
}
