// SPDX-License-Identifier: GPL-2.0-only
// The controls that choose samples: source, range, filters, and what to compare them with.
import { control, element, make, offer } from "./dom.js";
import { filtersOf, isoTime, tagTitle } from "./view.js";

/**
 * @import { Sums } from "./sums.js"
 * @import { View } from "./view.js"
 */

// Zooming out adds this many times the range on each side.
const WIDENING = 2;

export class Toolbar {
  /**
   * @param {View} view
   * @param {SourceData[]} sources
   * @param {boolean} live whether a server answers
   */
  constructor(view, sources, live) {
    this.view = view;
    this.sources = sources;
    /** @type {Map<string, Set<string>>} */
    this.choices = new Map();
    /** What the timeline shows. @type {Sums | null} */
    this.range = null;

    for (const part of document.querySelectorAll(".live")) /** @type {HTMLElement} */ (part).hidden = !live;
    element("source-choice").hidden = sources.length < 2;
    element("source").addEventListener("change", () => view.set({ source: control("source").value }));
    element("last").addEventListener("change", () => {
      const since = control("last").value;
      view.set({ since, until: null, follow: since && view.get("follow") });
    });
    element("follow").addEventListener("change", () => view.set(!control("follow").checked ? { follow: null } :
      { follow: "1", since: view.get("since").startsWith("-") ? view.get("since") : "-5m", until: null }));
    element("no-idle").addEventListener("change", () => view.set({ "no-idle": control("no-idle").checked ? "1" : null }));
    element("wider").addEventListener("click", () => this.widen());
    element("whole").addEventListener("click", () => view.set({ since: null, until: null, follow: null }));
    element("compare").addEventListener("click", () => view.setBaseline(view.baseline() ? null : this.fixed()));
    element("stack").addEventListener("change", () => view.set({ stack: control("stack").value }));
  }

  widen() {
    if (!this.range) return;
    const { since, until } = this.range, more = Math.ceil(WIDENING * Math.max(until - since, 1));
    this.view.setRange(since - more, Math.min(until + more, Math.max(until, Date.now())));
  }

  /** The selection, with the times that a range such as "the last hour" stands for now. */
  fixed() {
    const selection = this.view.selection();
    if (this.range && selection.get("since")?.startsWith("-")) {
      selection.set("since", isoTime(this.range.since));
      selection.set("until", isoTime(this.range.until));
    }
    return selection;
  }

  show() {
    const { view } = this, since = view.get("since"), narrowed = Boolean(since || view.get("until"));
    offer(element("source"), this.sources.map(({ name }, i) => [`${i}`, name]), view.get("source") || "0");
    control("last").value = since.startsWith("-") || !narrowed ? since : "span";
    control("follow").checked = Boolean(view.get("follow"));
    control("no-idle").checked = Boolean(view.get("no-idle"));
    element("idle-choice").hidden = !view.get("no-idle") && !this.choices.get("label:wait")?.has("idle");
    control("wider").disabled = control("whole").disabled = !narrowed;
    element("compare").textContent = view.baseline() ? "Stop comparing" : "Compare with\u2026";
    element("compare-hint").hidden = view.baseline()?.toString() !== this.fixed().toString();

    const chosen = new Map(filtersOf(view.selection())), stack = view.get("stack");
    const keys = [...new Set([...this.choices.keys(), ...chosen.keys()])].sort();
    offer(element("stack"), [["", "function"], ...[...new Set([...keys, stack])].filter(Boolean)
      .map(key => /** @type {[string, string]} */ ([key, tagTitle(key)]))], stack);
    this.showFilters(keys.filter(key => chosen.has(key) || (this.choices.get(key)?.size ?? 0) > 1), chosen);
  }

  /**
   * @param {string[]} keys
   * @param {Map<string, string>} chosen
   */
  showFilters(keys, chosen) {
    const filters = element("filters");
    if (filters.dataset.keys !== JSON.stringify(keys))
      filters.replaceChildren(...keys.map(key => {
        const select = make("select", { name: key });
        select.addEventListener("change", () => this.view.setFilter(key, select.value));
        return make("label", {}, tagTitle(key), select);
      }));
    filters.dataset.keys = JSON.stringify(keys);

    for (const select of filters.querySelectorAll("select")) {
      const value = chosen.get(select.name) ?? "", values = [...new Set([...this.choices.get(select.name) ?? [], value])];
      offer(select, [["", "any"], ...values.filter(Boolean).sort().map(each => /** @type {[string, string]} */ ([each, each]))], value);
    }
  }
}
