// SPDX-License-Identifier: GPL-2.0-only
// The table of functions.
import { element, make, say } from "./dom.js";
import { KINDS } from "./stacks.js";

/**
 * @import { Column } from "./measure.js"
 * @import { Frame } from "./stacks.js"
 * @import { View } from "./view.js"
 */

const FIRST_ROWS = 50;

export class FunctionTable {
  /**
   * @param {View} view its key "sort" is a column's title, with a "+" before it for rising order
   * @param {(name: string) => void} pick
   */
  constructor(view, pick) {
    this.view = view;
    this.pick = pick;
    this.limit = FIRST_ROWS;
    this.fill = () => {};
    element("more").addEventListener("click", () => {
      this.limit *= 4;
      this.fill();
    });
  }

  /**
   * @param {Frame[]} frames
   * @param {Column[]} columns
   * @param {boolean[] | null} matches
   * @param {string} scope says which stacks the columns count
   */
  show(frames, columns, matches, scope) {
    const asked = this.view.get("sort"), titles = ["Function", "Binary", ...columns.map(column => column.title)];
    const rising = asked.startsWith("+"), title = titles.find(each => each === asked.slice(Number(rising))) ?? titles[2];
    const rows = [...frames.keys()].filter(frame => KINDS[frames[frame].kind] !== "process" &&
      (matches?.[frame] ?? true) && columns.some(column => column.values[frame]));
    const { values } = columns[titles.indexOf(title) - 2] ?? {}, sign = rising ? 1 : -1;

    // A cell with no number comes last either way.
    if (values)
      rows.sort((a, b) => Number(isNaN(values[a])) - Number(isNaN(values[b])) || sign * (values[a] - values[b]) || a - b);
    else
      rows.sort((a, b) => sign * ((title === "Binary" && frames[a].binary.localeCompare(frames[b].binary)) || a - b));

    this.showTitles(titles, [false, true, ...columns.map(column => Boolean(column.minor))], title, rising);
    this.fill = () => {
      element("function-rows").replaceChildren(...rows.slice(0, this.limit).map(frame => this.row(frames[frame], frame, columns)));
      say("listed", `${Math.min(rows.length, this.limit)} of ${rows.length}${matches ? " that match" : ""}${scope}`);
      element("more").hidden = rows.length <= this.limit;
    };
    this.fill();
  }

  /**
   * @param {string[]} titles
   * @param {boolean[]} minor a narrow window leaves these out
   * @param {string} sorted
   * @param {boolean} rising
   */
  showTitles(titles, minor, sorted, rising) {
    const row = element("function-titles"), hadFocus = row.contains(document.activeElement);
    row.replaceChildren(...titles.map((title, i) => {
      const next = (title === sorted ? !rising : i < 2) ? `+${title}` : title;
      const button = make("button", { type: "button", onclick: () => this.view.set({ sort: next }, false) }, title);
      const cell = make("th", { scope: "col", className: minor[i] ? "minor" : "" }, button);
      if (title === sorted) cell.setAttribute("aria-sort", rising ? "ascending" : "descending");
      return cell;
    }));
    if (hadFocus) row.querySelectorAll("button")[titles.indexOf(sorted)].focus();
  }

  /**
   * The name is no button, since the text of one cannot be marked in every browser.
   * @param {Frame} frame
   * @param {number} index
   * @param {Column[]} columns
   */
  row({ name, binary }, index, columns) {
    const onclick = () => getSelection()?.toString() || this.pick(name);
    return make("tr", { tabIndex: 0, onclick, onkeydown: ({ key }) => key !== "Enter" || this.pick(name) },
      make("th", { scope: "row" }, name), make("td", { className: "minor" }, binary),
      ...columns.map(({ values, text, minor }) => make("td", { className: minor ? "minor" : "" }, text(values[index]))));
  }
}
