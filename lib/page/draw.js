// SPDX-License-Identifier: GPL-2.0-only
// The two drawings: the flame graph and the timeline.

const ROW = 20;
const LABEL_FONT = "12px ui-monospace, monospace";

const element = id => document.getElementById(id);

// The style sheet's colours, and blends of them.
class Palette {
  constructor() {
    this.style = getComputedStyle(document.documentElement);
    this.known = new Map();
  }

  get(name) {
    if (!this.known.has(name)) this.known.set(name, this.style.getPropertyValue(`--${name}`).trim());
    return this.known.get(name);
  }

  blend(from, to, part) {
    const channel = (name, i) => parseInt(this.get(name).substr(1 + 2 * i, 2), 16);
    const mixed = [0, 1, 2].map(i => Math.round(channel(from, i) * (1 - part) + channel(to, i) * part));
    return `rgb(${mixed})`;
  }

  // From -1, low, to 1, high.
  diverging(position) {
    if (Number.isNaN(position)) return this.get("unknown");
    return this.blend("middle", position < 0 ? "low" : "high", Math.min(1, Math.abs(position)));
  }
}

// Sizes a canvas for the screen's density, which also clears it.
function freshContext(canvas) {
  const density = window.devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * density);
  canvas.height = Math.round(canvas.clientHeight * density);
  const context = canvas.getContext("2d");
  context.scale(density, density);
  context.textBaseline = "middle";
  return context;
}

// view gives sums (the widths), palette, label(node), colour(node) and describe(node).
class FlameGraph {
  constructor(tree, view) {
    Object.assign(this, { tree, view, zoomed: 0, selected: 0, rows: [] });
    this.canvas = element("flame");
    this.viewport = element("viewport");
    this.viewport.addEventListener("scroll", () => this.draw());
    this.viewport.addEventListener("keydown", event => this.press(event));
    this.canvas.addEventListener("mousemove", event => this.select(this.nodeAt(event)));
    this.canvas.addEventListener("click", event => this.zoom(this.nodeAt(event)));
  }

  // Finds the boxes to draw, row by row. Frames under a pixel wide share one, and hide their callees.
  layOut() {
    const { tree, view: { sums } } = this;
    while (this.zoomed && !tree.weight(sums, this.zoomed)) this.zoomed = tree.parent[this.zoomed];
    const width = this.canvas.clientWidth, origin = sums[tree.firstStack[this.zoomed]];
    const scale = width / (tree.weight(sums, this.zoomed) || 1);

    this.rows = [];
    for (let node = this.zoomed; node >= 0; node = tree.parent[node])
      this.rows[tree.depth[node]] = [{ node, x: 0, width }];
    for (let node = this.zoomed + 1; node < tree.end[this.zoomed];) {
      const x = (sums[tree.firstStack[node]] - origin) * scale, size = tree.weight(sums, node) * scale;
      const last = this.rows[tree.depth[node]]?.at(-1);
      if (size >= 1 || (size > 0 && (!last || x >= last.x + last.width)))
        (this.rows[tree.depth[node]] ??= []).push({ node, x, width: Math.max(size, 1) });
      node = size >= 1 ? node + 1 : tree.end[node];
    }
    element("rows").style.height = `${this.rows.length * ROW}px`;
    this.canvas.style.height = `${this.viewport.clientHeight}px`;
    element("reset").disabled = !this.zoomed;
  }

  update() {
    this.canvas.style.height = "0";
    this.layOut();
    this.draw();
    this.view.describe(this.selected);
  }

  draw() {
    const context = freshContext(this.canvas), top = this.viewport.scrollTop;
    const endRow = Math.min(this.rows.length, (top + this.canvas.clientHeight) / ROW);
    context.font = LABEL_FONT;
    this.letterWidth = context.measureText("m").width;
    for (let row = Math.floor(top / ROW); row < endRow; row++) {
      context.globalAlpha = row < this.tree.depth[this.zoomed] ? 0.55 : 1;
      for (const box of this.rows[row]) this.drawBox(context, box, row * ROW - top);
    }
  }

  drawBox(context, { node, x, width }, y) {
    const room = Math.floor((width - 8) / this.letterWidth);
    context.fillStyle = this.view.colour(node);
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    context.fillStyle = context.strokeStyle = this.view.palette.get("text");
    if (room >= 3) {
      const label = this.view.label(node);
      const shown = label.length > room ? `${label.slice(0, room - 1)}\u2026` : label;
      context.fillText(shown, x + 4, y + ROW / 2, width - 8);
    }
    if (node && node === this.selected) context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), ROW - 2);
  }

  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.viewport.scrollTop) / ROW)];
    return row?.find(box => offsetX >= box.x && offsetX < box.x + box.width)?.node;
  }

  select(node) {
    if (node === undefined || node === this.selected) return;
    this.selected = node;
    this.draw();
    this.view.describe(node);
  }

  zoom(node) {
    if (node === undefined) return;
    this.zoomed = this.selected = node;
    this.update();
    this.reveal();
  }

  reveal() {
    const y = this.tree.depth[this.selected] * ROW, { scrollTop, clientHeight } = this.viewport;
    this.viewport.scrollTop = Math.min(y, Math.max(scrollTop, y + ROW - clientHeight));
  }

  neighbour(key) {
    const { tree, selected } = this, depth = tree.depth[selected], row = this.rows[depth] ?? [];
    if (key === "ArrowUp") return Math.max(tree.parent[selected], 0);
    if (key === "ArrowLeft") return row.findLast(box => box.node < selected)?.node;
    if (key === "ArrowRight") return row.find(box => box.node > selected)?.node;
    const callees = (this.rows[depth + 1] ?? []).filter(box => tree.parent[box.node] === selected);
    return callees.sort((a, b) => b.width - a.width)[0]?.node;
  }

  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") this.zoom(this.selected);
    else if (event.key.startsWith("Arrow")) this.select(this.neighbour(event.key));
    else return;
    this.reveal();
    event.preventDefault();
  }
}

// data has start and step in seconds, a row of load for each member, lost and samples, and gaps.
class Timeline {
  constructor(data, view) {
    Object.assign(this, { data, view, selected: -1, size: data.lost.length });
    this.canvas = element("timeline");
    this.canvas.addEventListener("mousemove", ({ offsetX }) =>
      this.select(Math.floor(offsetX / this.canvas.clientWidth * this.size)));
    this.canvas.addEventListener("mouseleave", () => this.select(-1));
    this.canvas.addEventListener("keydown", ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) this.select(Math.max(0, this.selected + step));
    });
  }

  // In the zone of the export, as --since takes it. Samples without a wall clock count seconds.
  timeText(offset, precision) {
    const { start, step, utcOffset } = this.data;
    const decimals = Math.min(3, Math.max(0, Math.ceil(-Math.log10(precision))));
    if (utcOffset === null) return `${(start + offset).toFixed(decimals)} s`;
    const text = new Date(1000 * (start + offset + utcOffset)).toISOString().replace("T", " ");
    return text.slice(step * this.size > 86400 ? 5 : 11, decimals ? 20 + decimals : 19);
  }

  select(slot) {
    this.selected = Math.min(slot, this.size - 1);
    this.update();
  }

  describe() {
    const { data, selected: slot, view: { member } } = this, { nanoseconds, name } = this.view.members[member];
    const rate = value => nanoseconds ? `${format.ratio(value / data.step / 1e9)} CPUs busy` :
      `${format.count(value / data.step)} ${name} a second`;
    if (slot < 0) {
      const gaps = data.gaps.length ? `, ${data.gaps.length} ${data.gaps.length > 1 ? "gaps" : "gap"}` : "";
      return `peak ${rate(Math.max(...data.load[member]))}${gaps}`;
    }
    const middle = (slot + 0.5) * data.step;
    const inGap = data.gaps.some(([from, to]) => middle >= from && middle < to);
    return `${this.timeText(slot * data.step, data.step)}: ` +
      (inGap && !data.load[member][slot] ? "not recorded" : rate(data.load[member][slot])) +
      (data.lost[slot] ? `, ${format.count(data.lost[slot])} samples lost` : "");
  }

  update() {
    const context = freshContext(this.canvas), { data, view: { palette, member } } = this;
    const width = this.canvas.clientWidth, height = this.canvas.clientHeight - 18;
    const slotWidth = width / this.size, peak = Math.max(1, ...data.load[member]);
    const bar = (slot, part, colour, fromTop) => {
      const size = part && Math.max(part * height, fromTop ? 4 : 1), left = Math.floor(slot * slotWidth);
      context.fillStyle = palette.get(colour);
      context.fillRect(left, fromTop ? 0 : height - size,
        Math.max(1, Math.floor((slot + 1) * slotWidth) - left), size);
    };

    for (const gap of data.gaps) this.hatch(context, gap.map(time => time / data.step * slotWidth), height);
    data.load[member].forEach((load, slot) => bar(slot, load / peak, slot === this.selected ? "accent" : "load"));
    data.lost.forEach((lost, slot) => bar(slot, lost && lost / (lost + data.samples[slot]), "loss", true));
    this.drawAxis(context, width, height);
    element("moment").textContent = this.describe();
  }

  hatch(context, [left, right], height) {
    context.save();
    context.beginPath();
    context.rect(left, 0, Math.max(right - left, 2), height);
    context.clip();
    context.beginPath();
    for (let x = left - height; x < right; x += 6) {
      context.moveTo(x, height);
      context.lineTo(x + height, 0);
    }
    context.strokeStyle = this.view.palette.get("gap");
    context.stroke();
    context.restore();
  }

  drawAxis(context, width, top) {
    const span = this.size * this.data.step, ticks = Math.max(1, Math.floor(width / 170));
    context.fillStyle = this.view.palette.get("line");
    context.fillRect(0, top, width, 1);
    context.fillStyle = this.view.palette.get("faint");
    context.font = "11px system-ui, sans-serif";
    for (let tick = 0; tick <= ticks; tick++) {
      context.textAlign = tick === 0 ? "left" : tick === ticks ? "right" : "center";
      context.fillText(this.timeText(span * tick / ticks, span / ticks), width * tick / ticks, top + 11);
    }
  }
}
