// SPDX-License-Identifier: GPL-2.0-only
// The top of the page: what is shown, and how far it can be trusted.
import { element, make, say } from "./dom.js";
import * as format from "./format.js";
import { filtersOf, tagTitle } from "./view.js";

/**
 * @import { Sums } from "./sums.js"
 * @typedef {{source: SourceData, selection: URLSearchParams}} Side
 */

const MAX_HOSTS_NAMED = 8;

/** @param {Side} side */
const filterTexts = ({ source, selection }) =>
  filtersOf([...source.filters, ...selection]).map(([key, value]) => `${tagTitle(key)} ${value}`)
    .concat(selection.has("no-idle") ? ["no idle threads"] : []);

/**
 * @param {string} title the page's own, or ""
 * @param {Side[]} sides one, or before and after
 */
export function showTitle(title, sides) {
  const names = sides.map(side => [(sides.length < 2 && title) || side.source.name, ...filterTexts(side)].join(", "));
  document.title = sides.length > 1 && title ? title : [...new Set(names)].join(" \u2192 ");
  say("title", document.title);
}

/**
 * @param {string} name
 * @param {string} text
 */
const fact = (name, text, warning = false) =>
  make("div", { className: warning ? "warning" : "" }, make("dt", {}, name), make("dd", {}, text));

/**
 * @param {Sums} sums
 * @param {QualityShare} share
 */
function qualityFact(sums, { name, part, whole, ideal, cause }) {
  const share = sums.overSlots(part) / sums.overSlots(whole), flaw = Math.abs(share - ideal);
  if (Number.isNaN(share)) return [];
  const made = fact(name, flaw && flaw < 0.0001 ? `${ideal ? "over 99.99" : "under 0.01"}%` : format.percent(share), flaw > ideal / 20);
  made.title = flaw ? cause ?? "" : "";
  return [made];
}

/**
 * @param {Sums} sums
 * @param {string} rangeName
 */
function factsOf(sums, rangeName) {
  const { since, until, data: { hosts, utcOffset, origin, quality } } = sums, more = hosts.length - MAX_HOSTS_NAMED;
  const hostsText = hosts.slice(0, MAX_HOSTS_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
  return make("dl", {},
    fact(rangeName, `${format.range(since, until, utcOffset)} ${format.zone(utcOffset)} (${format.span(1e6 * (until - since))})`),
    ...hosts.length ? [fact(hosts.length > 1 ? "Hosts" : "Host", hostsText)] : [],
    fact("Samples", `${format.count(sums.samples)} from ${origin}`),
    ...quality.flatMap(share => qualityFact(sums, share)));
}

/**
 * @param {Sums[]} all none if there was no answer
 * @param {Side[]} sides
 */
export function showFacts(all, sides) {
  /** @param {number} side */
  const nameOf = side => all.length < 2 ? "" : side ? "After" : "Before";
  element("facts").replaceChildren(...all.map((sums, side) =>
    factsOf(sums, nameOf(side) ? `${nameOf(side)}: ${[sides[side].source.name, ...filterTexts(sides[side])].join(", ")}` : "Range")));
  element("notes").replaceChildren(...all.flatMap(({ data }, side) =>
    data.notes.map(note => make("li", {}, nameOf(side) ? `${nameOf(side)}: ${note}` : note))));
}
