// SPDX-License-Identifier: GPL-2.0-only
// Keeps every part of the page up with the view.
import { commandFor } from "./command.js";
import { element, make, say } from "./dom.js";
import { GraphPanel } from "./graph.js";
import { showFacts, showTitle } from "./heading.js";
import { showChanges, showLines } from "./lists.js";
import { forgetColours } from "./palette.js";
import { Asker, EmbeddedSource, ServerSource } from "./source.js";
import { Stacks } from "./stacks.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";
import { View } from "./view.js";

/** @import { Sums } from "./sums.js" */

const FOLLOW_INTERVAL = 2000;
const PARTS = /** @type {const} */ (["stacks", "timeline", "choices", "marks", "lines", "download"]);

/**
 * A sum cannot be cut, so two ranges of one source may be answered by much the same samples.
 * @param {URLSearchParams[]} selections
 * @param {Sums[]} all
 */
function haveGrownTogether(selections, all) {
  /** @param {{since: number, until: number}[]} ranges */
  const shared = ([a, b]) => Math.max(0, Math.min(a.until, b.until) - Math.max(a.since, b.since));
  /** @param {string} key */
  const differ = key => selections[0].get(key) !== selections[1].get(key);
  const asked = selections.map((selection, side) => ({
    since: Date.parse(selection.get("since") ?? "") || all[side].since,
    until: Date.parse(selection.get("until") ?? "") || all[side].until,
  }));
  return !differ("source") && (differ("since") || differ("until")) &&
    2 * (shared(all) - shared(asked)) > Math.min(...all.map(sums => sums.until - sums.since));
}

class Page {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.source = data.sources[0].sums ? new EmbeddedSource(data) : new ServerSource();
    this.view = new View(data.view, Object.keys(data.rules), () => this.show());
    this.toolbar = new Toolbar(this.view, data.sources, this.source instanceof ServerSource);
    this.timeline = new Timeline(this.view);
    this.graph = new GraphPanel(this.view);
    this.askers = Object.fromEntries(PARTS.map(part => [part, new Asker(() => this.showWaiting())]));
    /** Counts the times that the same view has been asked for anew. */
    this.round = 0;
    /** @type {Stacks | null} */
    this.stacks = null;
    this.describeCommand = () => "";

    element("retry").addEventListener("click", () => this.refresh());
    element("close-lines").addEventListener("click", () => this.view.set({ lines: null }));
    for (const [format, name] of [["pprof", "profile.pb.gz"], ["perf", "perf.data"]])
      element(`download-${format}`).addEventListener("click", () => this.download(format, name));
    addEventListener("resize", () => this.redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      forgetColours();
      this.redraw();
    });
    setInterval(() => {
      if (this.view.get("follow") && !document.hidden && !this.waiting() && this.timeline.anchor < 0) this.refresh();
    }, FOLLOW_INTERVAL);
    this.show();
  }

  refresh() {
    this.round++;
    this.askers.download.problem = "";
    this.show();
  }

  redraw() {
    if (this.stacks) this.graph.show(this.stacks);
    if (this.toolbar.range) this.timeline.show(this.toolbar.range, this.view.get("stack") || "function");
  }

  waiting() {
    return PARTS.some(part => this.askers[part].waiting);
  }

  showWaiting() {
    const { stacks, timeline, lines, download } = this.askers;
    const problem = stacks.problem || timeline.problem || lines.problem || download.problem;
    document.body.setAttribute("aria-busy", `${this.waiting()}`);
    element("graph-section").classList.toggle("stale", stacks.waiting && !this.view.get("follow"));
    element("message").hidden = !problem;
    say("message-text", problem);
  }

  show() {
    const { view } = this, selection = view.selection(), baseline = view.baseline();
    const sides = (baseline ? [baseline, selection] : [selection])
      .map(each => ({ selection: each, source: this.data.sources[Number(each.get("source"))] ?? this.data.sources[0] }));

    showTitle(this.data.title, sides);
    this.toolbar.show();
    this.askers.stacks.update([this.round, selection, baseline],
      signal => this.askStacks(sides.map(side => side.selection), signal), all => {
        this.stacks = all && new Stacks(all);
        this.describeCommand = () => all ? commandFor(view, sides, all) : "";
        showFacts(all ?? [], sides);
        this.showGraph();
        this.askLater(selection);
      });
    if (!this.askers.stacks.waiting) {
      this.showGraph();
      this.askLater(selection);
    }
    this.askTimeline(selection);
  }

  showGraph() {
    element("graph-section").hidden = element("table-section").hidden = !this.stacks;
    if (this.stacks) this.graph.show(this.stacks);
    say("command", this.describeCommand());
  }

  /**
   * @param {URLSearchParams[]} selections
   * @param {AbortSignal} signal
   */
  async askStacks(selections, signal) {
    const all = await Promise.all(selections.map(selection => this.source.sums(selection, { need: "stacks" }, signal)));
    const empty = all.find(sums => !sums.cells.length);
    if (empty) throw new Error(empty.overSlots(empty.data.slots.lost) ? "The samples of this selection were lost." :
      "This selection has no samples. Zoom out, or take a filter away.");
    if (!all[0].data.members.some(({ name }) => all.every(sums => sums.member(name) >= 0)))
      throw new Error("The two sides share no event.");
    if (all.length > 1 && haveGrownTogether(selections, all))
      throw new Error("The two ranges cannot be told apart: their time is kept only as one sum. Choose ranges that are further apart.");
    return all;
  }

  /** @param {URLSearchParams} selection */
  askTimeline(selection) {
    const by = this.view.get("stack") || "function", event = this.view.get("event");
    this.askers.timeline.update([this.round, selection, by, event],
      signal => this.source.sums(selection, { need: "timeline", by }, signal), sums => {
        this.toolbar.range = sums;
        element("timeline-section").hidden = !sums;
        if (!sums) return;
        this.timeline.show(sums, by);
        showChanges(this.view, this.timeline.marks, sums, this.source instanceof ServerSource);
      });
  }

  /**
   * What can wait until the graph is there.
   * @param {URLSearchParams} selection
   */
  askLater(selection) {
    const { view, source, askers, toolbar } = this, name = view.get("lines"), event = view.get("event");
    const unfiltered = new URLSearchParams([...selection].filter(([key]) => ["source", "since", "until"].includes(key)));

    askers.choices.update([this.round, unfiltered], signal => source.sums(unfiltered, { need: "tags" }, signal), sums => {
      toolbar.choices = sums?.choices() ?? new Map();
      toolbar.show();
    });
    askers.marks.update([this.round, selection, event], signal => source.marks(selection, event ? { event } : {}, signal), marks => {
      this.timeline.showMarks(marks ?? { changes: [], deploys: [] });
      if (toolbar.range) showChanges(view, this.timeline.marks, toolbar.range, source instanceof ServerSource);
    });
    askers.lines.update([this.round, selection, name, event],
      async signal => name ? source.sums(selection, { need: "lines" }, signal) : null, sums => {
        const opened = element("lines-section").hidden;
        element("lines-section").hidden = !sums;
        if (sums) showLines(name, sums, event);
        if (sums && opened) element("lines-section").scrollIntoView({ block: "nearest" });
      });
  }

  /**
   * @param {string} format
   * @param {string} name of the file
   */
  download(format, name) {
    const { source } = this;
    if (!(source instanceof ServerSource)) return;
    this.askers.download.update([Date.now()], signal => source.ask("export", this.toolbar.fixed(), { format }, signal), blob => {
      if (!blob) return;
      const href = URL.createObjectURL(blob);
      make("a", { href, download: name }).click();
      URL.revokeObjectURL(href);
    });
  }
}

new Page(JSON.parse(element("data").textContent ?? ""));
