// The instructions, side by side. Only the lines in view are elements, so a kernel's length costs nothing.

const LINE = 20, CONTEXT = 3, OVERSCAN = 12;
const CONTROL_LETTERS = { stall: "S", yield: "Y", write: "W", read: "R", wait: "B", reuse: "U", monitor: "M" };
const CONTROL_KEY = "S stall, Y yield, W and R the scoreboards that it sets, B those that it waits for, U reuse";

const briefControl = (control) => control.replace(/([a-z]+)=?/g, (_, name) => CONTROL_LETTERS[name]);
const tokensOf = (text) => text.split(/([\s,[\]+]+)/);

// With the tokens marked that `other` lacks.
function contrasted(text, other) {
  if (other === undefined || other === text) return text;
  const own = tokensOf(text), theirs = tokensOf(other);
  const isShared = (token, at) => (own.length === theirs.length ? token === theirs[at] : theirs.includes(token));
  return own.map((token, at) => (at % 2 || isShared(token, at) ? token : el("mark", {}, token)));
}

// A line is a row's number, a note under that row, or a run of rows that is folded away.
function linesOf(rows, isShown) {
  const lines = [];
  rows.forEach((row, at) => {
    if (isShown[at]) lines.push({ at }, ...row.notes.map((note) => ({ at, note })));
    else if (lines.at(-1)?.folded) lines.at(-1).folded++;
    else lines.push({ at, folded: 1 });
  });
  const spelledOut = ({ at, folded }) => Array.from({ length: folded }, (_, step) => ({ at: at + step }));
  return lines.flatMap((line) => (line.folded <= CONTEXT ? spelledOut(line) : [line]));
}

function listingView(model, { onScroll, onSelect }) {
  const { rows, sides } = model, pane = el("div.pane"), spacer = el("div.spacer", {}, pane);
  const scroller = el("div.scroller", { scroll: () => draw(), tabindex: 0 }, spacer);
  const starts = sides.map((side) => new Set(side.blocks?.map((block) => block.start)));
  const controlAt = (which, index) => sides[which].controls[sides[which].control[index]];
  let isShown, lines, selected = -1;

  function half(row, which) {
    const side = sides[which], index = row.at[which], other = row.at[1 - which] ?? null;
    if (index === null) return el("div.half.absent");
    const kind = row.kind === "changed" ? ["removed", "added"][which] : row.kind;
    const otherText = row.kind === "changed" ? sides[1 - which].text[other] : undefined;
    const otherControl = other === null ? undefined : briefControl(controlAt(1 - which, other));
    const sign = { removed: "−", added: "+", moved: "↕", control: "~" }[kind];
    return el(
      `div.half.${kind}${starts[which].has(index) ? ".leader" : ""}`, {},
      el("span.sign", {}, sign), el("span.offset", {}, hex(index * WORD_BYTES)),
      el("span.text", { title: side.text[index] }, contrasted(side.text[index], otherText)),
      side.columns?.map(({ values }) => el("span.figure", {}, values[index] ? grouped(values[index]) : "")),
      row.heat !== undefined && el("span.bar", {}, el("i", { style: { width: `${100 * row.heat}%` } })),
      el("span.control", {}, contrasted(briefControl(controlAt(which, index)), otherControl)),
      el("span.live", {}, side.live?.[index]),
    );
  }

  function lineView({ at, note, folded }) {
    if (folded) return el("div.line.fold", { click: () => unfold(at, at + folded) }, `⋯ ${counted(folded, "instruction")}`);
    if (note) return el("div.line.note", { title: note }, note);
    const classes = `${rows[at].faults ? ".fault" : ""}${at === selected ? ".selected" : ""}`;
    return el(`div.line${classes}`, { click: () => select(at) }, sides.map((_, which) => half(rows[at], which)));
  }

  function draw() {
    const first = Math.min(Math.floor(scroller.scrollTop / LINE), lines.length - 1);
    const last = Math.min(first + Math.ceil(scroller.clientHeight / LINE), lines.length - 1);
    const from = Math.max(first - OVERSCAN, 0);
    pane.style.top = `${from * LINE}px`;
    refill(pane, lines.slice(from, last + OVERSCAN).map(lineView));
    const isInView = lines[first].at <= selected && selected <= lines[last].at;
    onScroll(lines[first].at, lines[last].at + (lines[last].folded ?? 1) - 1, isInView ? selected : lines[first].at);
  }

  function unfold(from, to) {
    lines = linesOf(rows, isShown.fill(true, Math.max(from, 0), to));
    spacer.style.height = `${lines.length * LINE}px`;
    draw();
  }

  function select(at) {
    selected = at;
    onSelect(at);
    draw();
  }

  const heads = sides.map((side, which) => el("div.half", {},
    el("span.text", {}, sides.length > 1 ? SIDE_NAMES[which] : "instruction"),
    side.columns?.map(({ name }) => el("span.figure", {}, name)), side.heat && el("span.bar", {}, side.heatName),
    el("span.control", { title: CONTROL_KEY }, "control"), el("span.live", {}, "live")));
  new ResizeObserver(() => draw()).observe(scroller);
  return {
    node: el(`div.listing${sides.length > 1 ? ".paired" : ""}`, {}, el("div.line.head", {}, heads), scroller),
    selected: () => selected,
    // Shows the rows for which `matters` holds, with their context.
    fold(matters) {
      isShown = rows.map(() => false);
      rows.forEach((row, at) => matters(row) && isShown.fill(true, Math.max(at - CONTEXT, 0), at + CONTEXT + 1));
      unfold(0, 0);
    },
    goTo(at) {
      if (!isShown[at]) unfold(at - CONTEXT, at + CONTEXT + 1);
      scroller.scrollTop = lines.findIndex((line) => line.at === at) * LINE - scroller.clientHeight / 3;
      select(at);
    },
  };
}
