// SPDX-License-Identifier: GPL-2.0-only
// The graph's panel: its controls, zoom and search, and the table that follows them.
import { control, element, legendItem, offer, say } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { DiffMeasure, ProfileMeasure } from "./measure.js";
import { KINDS } from "./stacks.js";
import { FunctionTable } from "./table.js";
import { Tree } from "./tree.js";

/**
 * @import { Frame, Stacks } from "./stacks.js"
 * @import { View } from "./view.js"
 */

const KIND_TITLES = ["process", "user", "kernel", "no symbol", "JIT or interpreted", "callers unknown"];

/**
 * A name in quotes is that name alone. Else plain text where some name holds it, since names are full
 * of [], * and (); else a pattern.
 * @param {Frame[]} frames
 * @param {string} query
 */
function findNames(frames, query) {
  if (/^".+"$/.test(query)) return frames.map(({ name }) => name === query.slice(1, -1));
  const text = query.toLowerCase(), plain = frames.map(({ name }) => name.toLowerCase().includes(text));
  if (plain.includes(true)) return plain;
  try {
    const pattern = new RegExp(query, "i");
    return frames.map(({ name }) => pattern.test(name));
  } catch {
    return plain;
  }
}

// Keeps a value until what it was made of changes.
function cache() {
  /** @type {unknown[]} */
  let known = [];
  /** @type {any} */
  let value;
  /** @type {<T>(inputs: unknown[], make: () => T) => T} */
  const get = (inputs, make) => {
    if (inputs.some((input, i) => input !== known[i])) value = make();
    known = inputs;
    return value;
  };
  return get;
}

export class GraphPanel {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    this.trees = cache();
    this.measures = cache();
    this.columns = cache();
    this.flame = new FlameGraph(node => this.zoom(node), () => this.describe());
    this.table = new FunctionTable(view, name => {
      this.search(`"${name}"`, true);
      element("viewport").focus({ preventScroll: true });
    });
    this.listen();
  }

  listen() {
    const { view } = this, box = control("search");
    for (const key of ["event", "side", "colour", "per"])
      element(key).addEventListener("change", () => view.set({ [key]: control(key).value }));
    element("graph").addEventListener("change", () => view.set({ graph: control("graph").value, zoom: null }));
    for (const graph of ["callers", "callees"])
      element(graph).addEventListener("click", () => view.set({ graph, function: this.selectedName(), zoom: null }));
    element("lines").addEventListener("click", () => view.set({ lines: this.selectedName() }));
    element("reset").addEventListener("click", () => this.zoom(0));
    element("previous").addEventListener("click", () => this.nextMatch(-1));
    element("next").addEventListener("click", () => this.nextMatch(1));
    box.addEventListener("input", () => this.search(box.value.trim(), false));

    document.addEventListener("keydown", event => {
      const inBox = event.target === box;
      if (inBox && event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
      else if (inBox && event.key === "Escape" && box.value) this.search(box.value = "", false);
      else if (event.key === "Escape") {
        this.zoom(0);
        if (inBox) element("viewport").focus();
      } else if (!inBox && event.key === "/") {
        box.focus();
        box.select();
      } else return;
      event.preventDefault();
    });
  }

  selectedName() {
    return this.flame.scene?.label(this.flame.selected) ?? "";
  }

  /** @param {number} node */
  zoom(node) {
    const { stacks, tree } = this.flame.scene?.measure ?? {};
    if (stacks && tree) this.view.set({ zoom: tree.trail(node).map(frame => stacks.frames[frame].name) });
  }

  /**
   * @param {string} query
   * @param {boolean} step
   */
  search(query, step) {
    this.view.set({ search: query }, step);
    const { found = [], measure } = this.flame.scene ?? {};
    if (!found.length || !measure) return;
    const widest = found.reduce((a, b) => measure.tree.weight(measure.widths, b) > measure.tree.weight(measure.widths, a) ? b : a);
    this.flame.select(widest);
  }

  /** @param {number} direction */
  nextMatch(direction) {
    const { selected, scene: { found = [] } = {} } = this.flame;
    const next = direction > 0 ? found.find(node => node > selected) ?? found[0] :
      found.findLast(node => node < selected) ?? found.at(-1);
    if (next !== undefined) this.flame.select(next);
  }

  /**
   * Follows names down from the root, as far as they have any width.
   * @param {ProfileMeasure | DiffMeasure} measure
   * @param {string[]} names
   */
  follow({ stacks, tree, widths }, names) {
    let node = 0;
    for (const name of names) {
      const child = [...tree.children(node)].find(each => stacks.frames[tree.frame[each]].name === name && tree.weight(widths, each));
      if (child === undefined) break;
      node = child;
    }
    return node;
  }

  /** @param {Stacks} stacks */
  show(stacks) {
    const { view, flame } = this, graph = view.get("graph"), name = view.get("function"), query = view.get("search");
    const focused = graph === "callers" || graph === "callees", asked = view.keys.getAll("zoom"), old = flame.scene;
    const tree = this.trees([stacks, graph, focused && name], () => new Tree(stacks.shaped(graph, name), stacks.columns));
    const measure = this.measures([tree, ...["event", "side", "colour", "per"].map(key => view.get(key))],
      () => new (stacks.diff ? DiffMeasure : ProfileMeasure)(stacks, tree, view));
    const zoomed = this.follow(measure, asked), matches = query ? findNames(stacks.frames, query) : null;
    const found = matches ? tree.matching(matches, zoomed).filter(node => tree.weight(measure.widths, node)) : [];
    /** @param {number} node */
    const label = node => node ? stacks.frames[tree.frame[node]].name : focused ? `stacks with ${name}` : "all";

    // The selected frame stays so while it is still to be seen.
    const kept = old ? this.follow(measure, old.measure.tree.trail(flame.selected).map(frame => old.measure.stacks.frames[frame].name)) : -1;
    const moved = !old || old.measure.tree.depth[old.zoomed] !== tree.depth[zoomed];
    flame.selected = moved || kept < zoomed || kept >= tree.end[zoomed] ? zoomed : kept;

    this.showControls(measure);
    control("reset").disabled = !asked.length;
    say("graph-notice", !tree.weight(measure.widths, 0) ? `No ${stacks.members[measure.member].name} ${focused ? `under ${name}` : "in this selection"}.` :
      tree.depth[zoomed] < asked.length ? `${asked.at(-1)} has no ${stacks.members[measure.member].name} here, so this is ${label(zoomed)}.` : "");
    flame.show({ measure, zoomed, matches, found, label });
    this.showLegend(measure, Boolean(matches));
    this.describe();
    this.table.show(stacks.frames, this.columns([measure, zoomed], () => measure.columns(tree.pathsOf(zoomed))), matches,
      zoomed || focused ? `, in the stacks through ${zoomed ? label(zoomed) : name}; shares are of the whole selection` : "");
  }

  /** @param {ProfileMeasure | DiffMeasure} measure */
  showControls(measure) {
    const { view } = this, { members, diff } = measure.stacks, name = view.get("function");
    const ratio = "ratio" in measure ? measure.ratio?.map(member => members[member].name) : null;
    /** @type {[string, string][]} */
    const names = members.map(member => [member.name, member.name]);
    /** @type {[string, string][]} */
    const around = name ? [["callers", `callers of ${name}`], ["callees", `callees of ${name}`]] : [];

    offer(element("graph"), [["", "from the roots"], ["leaves", "from the leaves"], ...around], view.get("graph"));
    offer(element("event"), names, members[measure.member].name);
    offer(element("colour"), [["", "kind of code"], ...names], ratio?.[0] ?? "");
    offer(element("per"), names, ratio?.[1] ?? "");
    control("side").value = view.get("side");
    if (control("search").value.trim() !== view.get("search")) control("search").value = view.get("search");
    element("side-choice").hidden = !diff;
    element("colour-choice").hidden = diff || members.length < 2;
    element("ratio-choice").hidden = !ratio;
  }

  /**
   * @param {ProfileMeasure | DiffMeasure} measure
   * @param {boolean} searching
   */
  showLegend({ scale, stacks }, searching) {
    const kinds = scale ? [] : [...new Set(stacks.frames.map(frame => frame.kind))].sort();
    element("kinds").replaceChildren(...kinds.map(kind => legendItem(KINDS[kind], KIND_TITLES[kind])),
      ...searching ? [legendItem(scale ? "match-border" : "match", "match")] : []);
    element("scale").hidden = !scale;
    for (const part of /** @type {const} */ (["name", "low", "high"])) say(`scale-${part}`, scale?.[part] ?? "");
  }

  describe() {
    const { scene, selected } = this.flame;
    if (!scene) return;
    const { measure, matches, found, zoomed } = scene, frame = measure.stacks.frames[measure.tree.frame[selected]];
    say("frame-name", scene.label(selected));
    say("frame-values", [...measure.describe(selected), frame?.binary].filter(Boolean).join("  \u00b7  "));
    element("frame-actions").hidden = !frame || KINDS[frame.kind] === "process";

    const everywhere = !matches ? [] : zoomed ? measure.tree.matching(matches, 0) : found, place = found.indexOf(selected);
    const here = found.length ? `Matched ${measure.describeShare(found)} in this view` : "None in this view";
    say("matched", !matches ? "" : !everywhere.length ? "Nothing matches" :
      zoomed ? `${here}; ${measure.describeShare(everywhere)} in all` : `Matched ${measure.describeShare(found)}`);
    say("match-place", place < 0 ? `${found.length}` : `${place + 1} of ${found.length}`);
    element("match-steps").hidden = !found.length;
  }
}
