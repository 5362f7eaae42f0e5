// SPDX-License-Identifier: GPL-2.0-only
// The controls and the table. Names from the profile enter the document only as text.

const KINDS = ["process", "user", "kernel", "unknown"];
const TABLE_STEP = 50;

function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A view says what width, colour and the table's columns mean. This one is of a single profile.
class ProfileView {
  constructor(profile, tree) {
    Object.assign(this, { profile, tree, members: profile.members, matches: null });
    this.palette = new Palette();
  }

  // Reads the controls.
  choose() {
    const { tree } = this, numerator = element("numerator").value;
    this.member = Number(element("member").value);
    this.sums = tree.sums[this.member];
    this.ratio = numerator === "" ? null : [Number(numerator), Number(element("denominator").value)];
    this.scale = this.ratio && this.ratioScale();
  }

  ratioOf(node) {
    const [above, below] = this.ratio.map(member => this.tree.weight(this.tree.sums[member], node));
    return this.divide(above, below);
  }

  // A clock is taken in milliseconds, since counts per nanosecond are hard to read.
  divide(above, below) {
    const [over, under] = this.ratio.map(member => this.members[member].nanoseconds ? 1e6 : 1);
    return (above / over) / (below / under);
  }

  // The largest finite deviation among the frames that are wide enough to matter.
  spread(deviation) {
    const { tree } = this;
    let largest = 0;
    for (let node = 0; node < tree.size;) {
      const wide = tree.share(this.sums, node) >= 0.005, size = wide ? Math.abs(deviation(node)) : 0;
      if (Number.isFinite(size)) largest = Math.max(largest, size);
      node = wide ? node + 1 : tree.end[node];
    }
    return largest;
  }

  // Logarithmic, with the whole profile's ratio in the middle.
  ratioScale() {
    const whole = this.ratioOf(0), doublings = node => Math.log2(this.ratioOf(node) / whole);
    const reach = Math.min(3, Math.max(0.5, this.spread(doublings)));
    return {
      name: `${this.ratioName()}, ${format.ratio(whole)} overall:`,
      low: format.ratio(whole / 2 ** reach),
      high: format.ratio(whole * 2 ** reach),
      position: node => doublings(node) / reach,
    };
  }

  ratioName() {
    return this.ratio.map(member => this.members[member])
      .map(({ name, nanoseconds }) => nanoseconds ? `ms of ${name}` : name).join(" per ");
  }

  label(node) {
    return node ? this.profile.names[this.tree.frame[node]] : "all";
  }

  colour(node) {
    const frame = this.tree.frame[node], kind = KINDS[node ? this.profile.kinds[frame] : 0];
    if (this.matches?.[frame]) return this.palette.get("match");
    if (this.scale) return this.palette.diverging(this.scale.position(node));
    if (kind !== "user" && kind !== "kernel") return this.palette.get(kind);
    return this.palette.blend(kind, `${kind}-2`, frame * 0.618 % 1);
  }

  binary(frame) {
    return this.profile.binaries[this.profile.binaryOf[frame]] ?? "";
  }

  describe(node) {
    const binary = this.binary(this.tree.frame[node]);
    element("frame-name").textContent = this.label(node);
    element("frame-values").textContent = [...this.values(node), binary].filter(Boolean).join("  \u00b7  ");
  }

  values(node) {
    const { tree } = this;
    const texts = this.members.map((member, i) => `${member.name} ` +
      `${format.amount(member, tree.weight(tree.sums[i], node))} (${format.percent(tree.share(tree.sums[i], node))})`);
    texts.unshift(...texts.splice(this.member, 1));
    return this.ratio ? [...texts, `${format.ratio(this.ratioOf(node))} ${this.ratioName()}`] : texts;
  }

  shares(byFrame, sums) {
    const whole = this.tree.weight(sums) || 1;
    return byFrame.map(value => value / whole);
  }

  // The table is sorted by the first of these until the reader picks another.
  columns() {
    const { tree, sums } = this, selves = tree.sums.map(each => tree.selfByFrame(each));
    const columns = [
      { title: "Self", values: this.shares(selves[this.member], sums), text: format.percent },
      { title: "Total", values: this.shares(tree.totalByFrame(sums), sums), text: format.percent },
      ...this.members.map((member, i) =>
        ({ title: member.name, values: selves[i], text: value => format.amount(member, value) })),
    ];
    if (this.ratio) {
      const [above, below] = this.ratio.map(member => selves[member]);
      const values = above.map((value, frame) => this.divide(value, below[frame]));
      columns.push({ title: this.ratioName(), values, text: format.ratio });
    }
    return columns;
  }
}

// Two profiles: the columns are each member's before, then each member's after. Each side is
// scaled to its own total, so that a longer or busier range does not look like a change.
class DiffView extends ProfileView {
  choose() {
    const { tree } = this;
    this.member = Number(element("member").value);
    this.before = tree.sums[this.member];
    this.after = tree.sums[this.members.length + this.member];
    const before = this.shares(this.before, this.before), after = this.shares(this.after, this.after);
    this.sums = { before, after }[element("side").value] ?? before.map((sum, i) => sum + after[i]);
    const reach = Math.max(0.01, this.spread(node => this.change(node)));
    this.scale = {
      name: "Change in share:", low: format.change(-reach), high: format.change(reach),
      position: node => this.change(node) / reach,
    };
  }

  change(node) {
    return this.tree.share(this.after, node) - this.tree.share(this.before, node);
  }

  values(node) {
    const side = (name, sums) => `${name} ${format.percent(this.tree.share(sums, node))} ` +
      `(${format.amount(this.members[this.member], this.tree.weight(sums, node))})`;
    return [format.change(this.change(node)), side("before", this.before), side("after", this.after)];
  }

  columns() {
    const group = (title, byFrame) => {
      const [before, after] = [this.before, this.after].map(sums => this.shares(byFrame(sums), sums));
      return [
        { title: `${title} change`, values: after.map((v, i) => v - before[i]), text: format.change, key: Math.abs },
        { title: `${title} before`, values: before, text: format.percent },
        { title: `${title} after`, values: after, text: format.percent },
      ];
    };
    return [...group("Self", sums => this.tree.selfByFrame(sums)),
      ...group("Total", sums => this.tree.totalByFrame(sums))];
  }
}

class FunctionTable {
  constructor(view, pick) {
    Object.assign(this, { view, pick, sortedBy: 2, descending: true, limit: TABLE_STEP });
    this.table = element("functions");
    element("more").addEventListener("click", () => {
      this.limit *= 4;
      this.fill();
    });
  }

  update() {
    const { view } = this, { names } = view.profile;
    this.columns = [
      { title: "Function", values: names },
      { title: "Binary", values: names.map((_, frame) => view.binary(frame)), text: String },
      ...view.columns(),
    ];
    if (this.sortedBy >= this.columns.length) this.sortedBy = 2;
    this.table.tHead.rows[0].replaceChildren(...this.columns.map(({ title }, i) =>
      make("th", { scope: "col" }, make("button", { onclick: () => this.sortBy(i) }, title))));
    this.sort();
  }

  sortBy(column) {
    this.descending = column === this.sortedBy ? !this.descending : column >= 2;
    this.sortedBy = column;
    this.sort();
  }

  sort() {
    const { values, key = value => value || 0 } = this.columns[this.sortedBy], { kinds } = this.view.profile;
    const keys = this.sortedBy < 2 ? values : values.map(key), sign = this.descending ? -1 : 1;
    this.order = [...kinds.keys()].filter(frame => KINDS[kinds[frame]] !== "process")
      .sort((a, b) => sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    for (const cell of this.table.tHead.rows[0].cells)
      cell.setAttribute("aria-sort",
        cell.cellIndex !== this.sortedBy ? "none" : this.descending ? "descending" : "ascending");
    this.fill();
  }

  fill() {
    const { matches } = this.view, [names, ...rest] = this.columns;
    const listed = matches ? this.order.filter(frame => matches[frame]) : this.order;
    const shown = listed.slice(0, this.limit);
    this.table.tBodies[0].replaceChildren(...shown.map(frame => make("tr", {},
      make("th", { scope: "row" }, make("button", { onclick: () => this.pick(frame) }, names.values[frame])),
      ...rest.map(({ values, text }) => make("td", {}, text(values[frame]))))));
    element("listed").textContent = `${format.count(shown.length)} of ${format.count(listed.length)}`;
    element("more").hidden = shown.length === listed.length;
  }
}

class Page {
  constructor(profile) {
    this.profile = profile;
    this.tree = new Tree(profile);
    this.view = new (profile.diff ? DiffView : ProfileView)(profile, this.tree);
    this.flame = new FlameGraph(this.tree, this.view);
    this.table = new FunctionTable(this.view, frame => this.pick(frame));
    this.timeline = profile.timeline && new Timeline(profile.timeline, this.view);
    this.showFacts();
    this.offerChoices();
    this.listen();
    this.choose();
  }

  showFacts() {
    const { title, facts, notes } = this.profile;
    document.title = element("title").textContent = title;
    const show = ({ name, text, warning }) =>
      make("div", { className: warning ? "warning" : "" }, make("dt", {}, name), make("dd", {}, text));
    element("facts").append(...facts.map(side => make("dl", {}, ...side.map(show))));
    element("notes").append(...notes.map(note => make("li", {}, note)));
    element("timeline-section").hidden = !this.timeline;
  }

  offerChoices() {
    const { members, diff } = this.profile;
    const options = () => members.map(({ name }, i) => new Option(name, i));
    element("member").append(...options());
    element("numerator").append(new Option("kind of code", ""), ...options());
    element("denominator").append(...options());
    element("colour-choice").hidden = diff || members.length < 2;
    element("side-choice").hidden = !diff;
  }

  listen() {
    const search = element("search");
    for (const select of document.querySelectorAll("select")) select.addEventListener("change", () => this.choose());
    search.addEventListener("input", () => {
      const query = search.value.trim();
      this.mark(query ? findNames(this.profile.names, query) : null);
    });
    element("reset").addEventListener("click", () => this.flame.zoom(0));
    document.addEventListener("keydown", event => {
      if (event.target === search) return;
      if (event.key === "Escape") this.flame.zoom(0);
      if (event.key !== "/") return;
      search.focus();
      search.select();
      event.preventDefault();
    });
    window.addEventListener("resize", () => this.redraw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.view.palette = new Palette();
      this.redraw();
    });
  }

  choose() {
    const numerator = element("numerator").value, denominator = element("denominator");
    if (numerator === denominator.value) denominator.value = numerator === "0" ? "1" : "0";
    element("ratio-choice").hidden = numerator === "";
    this.view.choose();

    const { scale } = this.view;
    element("kinds").hidden = Boolean(scale);
    element("scale").hidden = !scale;
    for (const part of ["name", "low", "high"]) element(`scale-${part}`).textContent = scale?.[part] ?? "";
    this.table.update();
    this.showMatched();
    this.redraw();
  }

  // A function from the table is marked alone, not with others whose names hold its own.
  pick(frame) {
    const { names } = this.profile;
    element("search").value = names[frame];
    this.mark(names.map(name => name === names[frame]));
    element("viewport").focus();
  }

  mark(matches) {
    this.view.matches = matches;
    this.showMatched();
    this.table.fill();
    this.flame.draw();
  }

  showMatched() {
    const { matches, sums, before, after, members, member } = this.view;
    const share = of => format.percent(this.tree.matchedShare(of, matches));
    element("matched").textContent = !matches ? "" : !matches.includes(true) ? "Nothing matches" :
      before ? `Matched ${share(before)} before, ${share(after)} after` :
        `Matched ${share(sums)} of ${members[member].name}`;
  }

  redraw() {
    this.flame.update();
    this.timeline?.update();
  }
}

const page = new Page(JSON.parse(element("profile").textContent));
