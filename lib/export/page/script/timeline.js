// SPDX-License-Identifier: GPL-2.0-only
// The timeline: load stacked by name, with what was lost or missed, deploys and changes. dygraphs draws it.
import { element, legendItem, say } from "./dom.js";
import * as format from "./format.js";
import { colour } from "./palette.js";
import { timeOf } from "./view.js";

/**
 * @import { Sums } from "./sums.js"
 * @import { View } from "./view.js"
 */

const NR_COLOURS = 7;
const OTHER = "[other]";
// An arrow key moves by this part of the width.
const STRIDE = 1 / 24;
// A label nearer to the end than this part of the width would be cut off.
const LAST_LABEL_ROOM = 0.02;
const MARK_HEIGHT = 6;

// Its legend writes styles into the document, which the page's policy forbids.
Object.assign(Dygraph, { PLUGINS: [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid] });

export class Timeline {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.area = element("timeline");
    /** @type {{sums: Sums, member: Member, chart: Dygraph, series: {name: string, rates: number[]}[]} | undefined} */
    this.shown = undefined;
    /** @type {Marks} */
    this.marks = { changes: [], deploys: [] };
    /** The slot under the mouse or the keys, and where a span began; -1 for none. */
    this.slot = -1;
    this.anchor = -1;

    this.area.addEventListener("pointerdown", event => {
      if (event.button) return;
      this.area.setPointerCapture(event.pointerId);
      this.point(this.anchor = this.slotAt(event));
    });
    this.area.addEventListener("pointermove", event => this.point(this.slotAt(event)));
    this.area.addEventListener("pointerup", () => this.anchor >= 0 && this.anchor !== this.slot ? this.pick() : this.point(this.slot, -1));
    this.area.addEventListener("dblclick", () => this.pick());
    this.area.addEventListener("pointerleave", () => this.point(-1, -1));
    this.area.addEventListener("keydown", event => this.press(event));
  }

  /**
   * @param {Sums} sums
   * @param {string} by a tag's key, or "function"
   */
  show(sums, by) {
    const { data, from, to } = sums, index = Math.max(0, sums.member(this.view.get("event"))), member = data.members[index];
    const all = member ? sums.series(sums.namer(by), index) : [], top = all.filter(({ name }) => name !== OTHER).slice(0, NR_COLOURS);
    const slots = Array.from({ length: to - from }, (_, i) => from + i), perSecond = member?.nanoseconds ? 1e-6 : 1e3;
    /** @param {typeof all} parts */
    const ratesOf = parts => slots.map(slot =>
      parts.reduce((sum, part) => sum + (part.bySlot.get(slot) ?? 0), 0) *
      (member?.level ? 1 : perSecond / (this.lengthOf(sums, slot) || 1)));
    const series = [...top.map(one => ({ name: one.name || "none", rates: ratesOf([one]) })),
      { name: OTHER, rates: ratesOf(all.filter(one => !top.includes(one))) }];
    const classes = series.map((_, i) => i < top.length ? `series-${i}` : "unknown");

    // dygraphs stacks its last series lowest.
    const shift = 1000 * (data.utcOffset ?? 0), upwards = series.map(one => one.rates).reverse();
    const rows = [...slots, to].map((slot, i) =>
      [Math.min(sums.until, Math.max(sums.since, sums.slotStart(slot))) + shift, ...upwards.map(rates => rates[Math.min(i, rates.length - 1)] ?? 0)]);
    this.shown?.chart.destroy();
    const chart = new Dygraph(element("chart"), rows, {
      labels: rows[0].map((_, i) => `${i}`), colors: classes.map(colour).reverse(), interactionModel: {},
      stackedGraph: true, stepPlot: true, fillAlpha: 1, strokeWidth: 0, highlightCircleSize: 0, includeZero: true, labelsUTC: true,
      axisLineColor: colour("line"), gridLineColor: colour("line"), rightGap: 28, axisLabelFontSize: 11,
      axes: {
        x: { drawGrid: false, ticker: Dygraph.dateTicker, pixelsPerLabel: 110, axisLabelWidth: 110, axisLabelFormatter: this.tickText.bind(null, sums, shift) },
        y: { axisLabelWidth: member?.bytes ? 60 : 44, pixelsPerLabel: 24, labelsKMG2: member?.bytes, axisLabelFormatter: member?.bytes ? format.size : format.short },
      },
    });
    this.shown = { sums, member, chart, series };
    element("series").replaceChildren(...series.flatMap((one, i) => one.rates.some(Boolean) ? [legendItem(classes[i], one.name)] : []));
    this.showMarks(this.marks);
  }

  /**
   * The first and the last slot may be cut short by the range.
   * @param {Sums} sums
   * @param {number} slot
   */
  lengthOf(sums, slot) {
    return Math.min(sums.until, sums.slotStart(slot + 1)) - Math.max(sums.since, sums.slotStart(slot));
  }

  /**
   * @param {Sums} sums
   * @param {number} shift
   * @param {number | Date} tick
   */
  tickText(sums, shift, tick) {
    if (Number(tick) - shift > sums.until - LAST_LABEL_ROOM * (sums.until - sums.since)) return "";
    const text = format.moment(Number(tick) - shift, sums.data.utcOffset, sums.until - sums.since > format.DAY);
    return text.replace(/ 00:00:00$/, "").replace(/^\d+-(.* \d\d:\d\d):00$/, "$1");
  }

  /** @param {number} time */
  xOf(time) {
    if (!this.shown) return 0;
    const { chart, sums } = this.shown;
    return chart.toDomXCoord(Math.min(sums.until, Math.max(sums.since, time)) + 1000 * (sums.data.utcOffset ?? 0));
  }

  /**
   * @param {HTMLElement} band
   * @param {number} since
   * @param {number} until
   */
  place(band, since, until, height = this.shown?.chart.getArea().h) {
    return Object.assign(band.style, { left: `${this.xOf(since)}px`, width: `${this.xOf(until) - this.xOf(since)}px`, height: `${height}px` });
  }

  /** @param {Marks} marks */
  showMarks(marks) {
    this.marks = marks;
    if (!this.shown) return;
    const { sums, chart } = this.shown, { samples, lost, recorded } = sums.data.slots, bands = element("bands");
    /** @type {(kind: string, since: number, until: number, height?: number) => void} */
    const add = (kind, since, until, height) => {
      if (until < sums.since || since > sums.until) return;
      const band = bands.appendChild(document.createElement("i"));
      band.className = kind;
      this.place(band, since, until, height);
    };

    bands.replaceChildren();
    for (let slot = sums.from, gap = -1; slot <= sums.to; slot++) {
      const missed = slot < sums.to && !recorded[slot];
      if (!missed && gap >= 0) add("gap", sums.slotStart(gap), sums.slotStart(slot));
      gap = !missed ? -1 : gap < 0 ? slot : gap;
      if (slot < sums.to && lost[slot])
        add("loss", sums.slotStart(slot), sums.slotStart(slot + 1), Math.max(4, chart.getArea().h * lost[slot] / (lost[slot] + samples[slot])));
    }
    for (const { since, until } of marks.changes.filter(change => !change.follows))
      add("change", timeOf(since), timeOf(until), MARK_HEIGHT);
    for (const { time } of marks.deploys) add("deploy", timeOf(time), timeOf(time));
    for (const { time } of marks.kills ?? []) add("kill", timeOf(time), timeOf(time));
    element("kill-key").hidden = !marks.kills?.length;
    this.point(Math.min(this.slot, sums.to - 1));
  }

  /** @param {PointerEvent} event */
  slotAt({ clientX }) {
    if (!this.shown) return -1;
    const { chart, sums: { data, from, to } } = this.shown;
    const time = chart.toDataXCoord(clientX - this.area.getBoundingClientRect().left) - 1000 * (data.utcOffset ?? 0);
    return Math.max(from, Math.min(to - 1, Math.floor((time - data.start) / data.step)));
  }

  /** The slots from the anchor to the one pointed at. */
  span() {
    const ends = [this.slot, this.anchor < 0 ? this.slot : this.anchor];
    return [Math.min(...ends), Math.max(...ends) + 1].map(slot => this.shown?.sums.slotStart(slot) ?? 0);
  }

  pick() {
    const [since, until] = this.span(), any = this.slot >= 0;
    this.point(-1, -1);
    if (any) this.view.setRange(since, until);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.shown || event.altKey || event.metaKey) return;
    const { from, to } = this.shown.sums, slot = Math.max(from, this.slot);
    const stride = event.ctrlKey ? 1 : Math.ceil((to - from) * STRIDE);
    const next = { ArrowLeft: slot - stride, ArrowRight: slot + stride, Home: from, End: to - 1 }[event.key];
    if (event.key === "Enter") this.pick();
    else if (next === undefined) return;
    else this.point(Math.max(from, Math.min(to - 1, next)), !event.shiftKey ? -1 : this.anchor < 0 ? slot : this.anchor);
    event.preventDefault();
  }

  /** @param {number} slot */
  point(slot, anchor = this.anchor) {
    if (!this.shown) return;
    this.slot = slot < this.shown.sums.from ? -1 : slot;
    this.anchor = anchor;
    const [since, until] = this.span();
    element("brush").hidden = this.slot < 0;
    this.place(element("brush"), since, until);
    say("moment", this.describe(this.shown, since, until));
  }

  /**
   * @param {NonNullable<Timeline["shown"]>} shown
   * @param {number} since
   * @param {number} until
   */
  describe({ sums, member, series }, since, until) {
    const { slot } = this, { utcOffset, slots, step } = sums.data, at = slot - sums.from;
    /** @param {number} i */
    const load = i => series.reduce((sum, { rates }) => sum + rates[i], 0);
    /** @param {number} value */
    const rate = value => !member ? "no samples" :
      member.bytes ? `${format.size(value)} ${member.level ? "held" : "allocated a second"}` : !member.nanoseconds ? `${format.count(value)} ${member.name} a second` :
      `${format.ratio(value)} ${["wall", "offcpu-time"].includes(member.name) ? "threads" : "CPUs busy"}`;

    if (slot < 0) {
      const gaps = element("bands").querySelectorAll(".gap").length, peak = Math.max(0, ...series[0].rates.map((_, i) => load(i)));
      return `steps of ${format.span(1e6 * step)}, peak ${rate(peak)}${gaps ? `, ${gaps} ${gaps > 1 ? "gaps" : "gap"}` : ""}`;
    }
    if (until - since > step) return `${format.range(since, until, utcOffset)} (${format.span(1e6 * (until - since))})`;
    const top = series.reduce((a, b) => b.rates[at] > a.rates[at] ? b : a);
    return `${format.moment(since, utcOffset, sums.until - sums.since > format.DAY)}: ` + [
      !slots.recorded[slot] && !load(at) ? "not recorded" : rate(load(at)),
      load(at) && `${top.name} ${format.percent(top.rates[at] / load(at))}`,
      slots.lost[slot] && `${format.count(slots.lost[slot])} samples lost`,
      ...this.marks.deploys.filter(({ time }) => timeOf(time) >= since && timeOf(time) < until)
        .map(({ program, container, label, from, to }) => `${program ?? container ?? label} went from ${from} to ${to}`),
      ...(this.marks.kills ?? []).filter(({ time }) => timeOf(time) >= since && timeOf(time) < until).map(({ comm }) => `${comm} was killed`),
    ].filter(Boolean).join(", ");
  }
}
