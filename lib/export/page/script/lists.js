// SPDX-License-Identifier: GPL-2.0-only
// Two short lists: what changed over the range, and a function's lines.
import { element, make, say } from "./dom.js";
import * as format from "./format.js";
import { isoTime, timeOf } from "./view.js";

/**
 * @import { Sums } from "./sums.js"
 * @import { View } from "./view.js"
 */

const MAX_CHANGES = 5;
const MAX_LINES = 200;

/**
 * @param {View} view
 * @param {Marks} marks
 * @param {Sums} sums those of the timeline
 * @param {boolean} exact a range may end within a slot
 */
export function showChanges(view, { changes, kills = [] }, sums, exact) {
  const shown = changes.filter(({ since, until, follows }) => !follows && timeOf(until) > sums.since && timeOf(since) < sums.until);
  const items = shown.slice(0, MAX_CHANGES).map(({ ratio, ...change }) => {
    const [since, until] = [change.since, change.until].map(timeOf);
    const name = change.function === "[unknown]" ? `[${change.binary.replace(/.*\/|[[\]]/g, "")}]` : change.function;
    const levels = ratio ? [ratio.before, ratio.after].map(format.ratio) : [change.before, change.after].map(format.percent);
    const search = name.endsWith("+0x*") ? name.slice(0, -1) : `"${name}"`;
    const onclick = () => view.set({ since: isoTime(since), until: isoTime(until), follow: null, search });
    return make("li", {}, make("button", { type: "button", onclick }, name),
      ` ${ratio?.name ?? ""} ${levels.join(" \u2192 ")}, ${format.range(since, until, sums.data.utcOffset)}`);
  });
  const killed = kills.filter(({ time }) => timeOf(time) >= sums.since && timeOf(time) <= sums.until).slice(-MAX_CHANGES).map(({ time, comm }) => {
    const before = timeOf(time) - (exact ? 0 : (timeOf(time) - sums.data.start) % sums.data.step);
    const onclick = () => view.set({ event: "memory-held", since: isoTime(sums.since), until: isoTime(before), follow: null });
    return make("li", {}, make("button", { type: "button", onclick }, comm),
      ` was killed for want of memory, ${format.moment(timeOf(time), sums.data.utcOffset, true)}`);
  });
  element("changes").replaceChildren(...killed, ...items);
}

/**
 * @param {string} name of the function
 * @param {Sums} sums
 * @param {string} event
 */
export function showLines(name, sums, event) {
  const index = Math.max(0, sums.member(event)), member = sums.data.members[index];
  const [functionOf, lineOf] = [sums.namer("function"), sums.namer("line")];
  const lines = sums.series(cell => functionOf(cell) === name ? lineOf(cell) : null, index, sums.cellsOf(index));
  const own = lines.reduce((sum, line) => sum + line.total, 0);

  say("lines-name", name);
  say("lines-note", !own ? "It has no samples of its own here: its weight is all in its callees." :
    lines.some(line => line.name) ? `Shares of its own ${format.amount(member, own)} of ${member.name}` :
      "No lines are known for it. They need the binary's debug information, and raw files for this range.");
  element("line-rows").replaceChildren(...lines.slice(0, MAX_LINES).map(line => make("tr", {},
    make("th", { scope: "row" }, line.name || "unknown line"), make("td", {}, format.percent(line.total / own)),
    make("td", {}, format.amount(member, line.total)))));
}
