// SPDX-License-Identifier: GPL-2.0-only
// The flame graph's drawing, and the mouse and keys on it.
import { element, say } from "./dom.js";
import { colour } from "./palette.js";

/**
 * @import { DiffMeasure, ProfileMeasure } from "./measure.js"
 * @typedef {{node: number, x: number, width: number}} Box
 * @typedef {object} Scene
 * @property {ProfileMeasure | DiffMeasure} measure
 * @property {number} zoomed
 * @property {boolean[] | null} matches for each frame
 * @property {number[]} found the outermost matching nodes within the zoom, in order
 * @property {(node: number) => string} label
 */

const ROW = 20;
const LABEL_FONT = "12px ui-monospace, monospace";
const LEAST_MATCH_WIDTH = 3;

export class FlameGraph {
  /**
   * @param {(node: number) => void} zoom
   * @param {() => void} describe called when another node is selected
   */
  constructor(zoom, describe) {
    this.describe = describe;
    this.selected = 0;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {Scene | undefined} */
    this.scene = undefined;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("flame"));
    this.viewport = element("viewport");

    this.viewport.addEventListener("scroll", () => this.draw());
    this.viewport.addEventListener("keydown", event => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Enter" || event.key === " ") zoom(this.selected);
      else if (event.key.startsWith("Arrow")) this.select(this.neighbour(event.key) ?? this.selected);
      else return;
      event.preventDefault();
    });
    this.canvas.addEventListener("mousemove", event => this.showTip(event));
    this.canvas.addEventListener("mouseleave", () => { element("tip").hidden = true; });
    this.canvas.addEventListener("click", event => {
      const node = this.nodeAt(event);
      if (node === undefined) return;
      this.select(node);
      zoom(node);
    });
  }

  /** @param {Scene} scene */
  show(scene) {
    this.scene = scene;
    this.layOut(scene);
    element("tip").hidden = true;
    element("rows").style.height = `${this.rows.length * ROW}px`;
    this.canvas.style.height = "0";
    this.canvas.style.height = `${this.viewport.clientHeight}px`;
    this.draw();
  }

  /**
   * Finds the boxes, row by row. Frames under a pixel wide share one and hide their callees, but for matches.
   * @param {Scene} scene
   */
  layOut({ measure: { tree, widths }, zoomed, matches, found }) {
    const width = this.canvas.clientWidth, origin = widths[tree.firstPath[zoomed]];
    const scale = width / (tree.weight(widths, zoomed) || 1);
    /** @type {Box[][]} */
    const rows = this.rows = [];

    for (let node = zoomed; node >= 0; node = tree.parent[node]) rows[tree.depth[node]] = [{ node, x: 0, width }];
    for (let node = zoomed + 1, next = 0; node < tree.end[zoomed];) {
      while (next < found.length && found[next] < node) next++;
      const nextFound = next < found.length ? found[next] : tree.size, isFound = nextFound === node;
      const x = (widths[tree.firstPath[node]] - origin) * scale, own = tree.weight(widths, node) * scale;
      const last = rows[tree.depth[node]]?.at(-1);
      const hasRoom = !last || x >= last.x + last.width || (isFound && !matches?.[tree.frame[last.node]]);
      if (own >= 1 || (own > 0 && hasRoom))
        (rows[tree.depth[node]] ??= []).push({ node, x, width: Math.max(own, isFound ? LEAST_MATCH_WIDTH : 1) });
      node = own >= 1 || (!isFound && nextFound < tree.end[node]) ? node + 1 : tree.end[node];
    }
  }

  draw() {
    const { canvas, scene } = this, top = this.viewport.scrollTop, context = canvas.getContext("2d");
    if (!scene || !context) return;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    context.font = LABEL_FONT;
    const letter = context.measureText("m").width, { tree } = scene.measure;

    for (let row = Math.floor(top / ROW); row * ROW < top + canvas.clientHeight; row++) {
      context.globalAlpha = row < tree.depth[scene.zoomed] ? 0.55 : 1;
      for (const box of this.rows[row] ?? []) this.drawBox(context, scene, box, row * ROW - top, letter);
    }
    this.placeCursor();
  }

  placeCursor() {
    const depth = this.scene?.measure.tree.depth[this.selected] ?? 0;
    const box = this.rows[depth]?.findLast(({ node }) => node <= this.selected);
    Object.assign(element("cursor").style, { top: `${depth * ROW}px`, left: `${box?.x}px`, width: `${box?.width}px` });
    element("cursor").classList.toggle("shown", this.selected > 0);
  }

  /**
   * Where colour is a number, a match gets a border and keeps its colour.
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Box} box
   * @param {number} y
   * @param {number} letter its width
   */
  drawBox(context, { measure, matches, label }, { node, x, width }, y, letter) {
    const room = Math.floor((width - 8) / letter), filled = width > 3 ? width - 1 : width;
    const isMatch = matches?.[measure.tree.frame[node]];
    context.fillStyle = isMatch ? colour(measure.scale ? "match-border" : "match") : measure.colour(node);
    context.fillRect(x, y, filled, ROW - 1);
    if (isMatch && measure.scale && filled > 4) {
      context.fillStyle = measure.colour(node);
      context.fillRect(x + 2, y + 2, filled - 4, ROW - 5);
    }
    if (room < 3) return;
    const text = label(node);
    context.fillStyle = colour("text");
    context.fillText(text.length > room ? `${text.slice(0, room - 1)}\u2026` : text, x + 4, y + ROW / 2, width - 8);
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.viewport.scrollTop) / ROW)];
    return row?.findLast(box => offsetX >= box.x && offsetX < box.x + box.width)?.node;
  }

  /** @param {MouseEvent} event */
  showTip(event) {
    const node = this.nodeAt(event), tip = element("tip");
    tip.hidden = node === undefined;
    if (node === undefined || !this.scene) return;
    say("tip-name", this.scene.label(node));
    say("tip-values", this.scene.measure.describe(node).join("\n"));
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${event.clientY + (event.clientY + tip.offsetHeight + 20 > innerHeight ? -tip.offsetHeight - 8 : 18)}px`;
  }

  /**
   * Selects a node, and brings it into sight.
   * @param {number} node
   */
  select(node) {
    this.selected = node;
    this.placeCursor();
    this.describe();
    element("cursor").scrollIntoView({ block: "nearest" });
  }

  /** @param {string} key */
  neighbour(key) {
    if (!this.scene) return undefined;
    const { selected } = this, { tree } = this.scene.measure, depth = tree.depth[selected], row = this.rows[depth] ?? [];
    if (key === "ArrowUp") return Math.max(tree.parent[selected], 0);
    if (key === "ArrowLeft") return row.findLast(box => box.node < selected)?.node;
    if (key === "ArrowRight") return row.find(box => box.node > selected)?.node;
    const callees = (this.rows[depth + 1] ?? []).filter(box => tree.parent[box.node] === selected);
    return callees.sort((a, b) => b.width - a.width)[0]?.node;
  }
}
