// The control-flow graph, with its blocks in the order of the code. Jumps forward run down the right side, and
// jumps back run up the left. Unlike a free layout, that stays legible with thousands of blocks.

const BOX_WIDTH = 124, BOX_HEIGHT = 34, BOX_PITCH = 48, TRACK = 7, GUTTER = 56;

// Jumps to one block share a track, and the shorter lie nearer to the blocks.
function tracksOf(blocks, isForward) {
  const sources = new Map();
  blocks.forEach((block, from) => block.to.forEach((to) => {
    if (to !== from + 1 && to > from === isForward) (sources.get(to) ?? sources.set(to, []).get(to)).push(from);
  }));
  const bundles = [...sources].map(([to, from]) => ({ to, from, low: Math.min(to, from[0]), high: Math.max(to, from.at(-1)) }));
  const tracks = [];
  for (const bundle of bundles.sort((a, b) => a.high - a.low - (b.high - b.low))) {
    const free = tracks.findIndex((taken) => taken.every((other) => other.high < bundle.low || other.low > bundle.high));
    bundle.track = free < 0 ? tracks.push([]) - 1 : free;
    tracks[bundle.track].push(bundle);
  }
  const pitch = Math.min(TRACK, GUTTER / tracks.length);
  return { bundles, pitch, width: tracks.length * pitch + 18 };
}

function graphView(model, which, goTo) {
  const { blocks, text, refusal } = model.sides[which];
  if (!blocks) return { node: el("p.caption", {}, `Its control flow is not understood: ${refusal}`), mark() {} };
  const back = tracksOf(blocks, false), forward = tracksOf(blocks, true), left = back.width;
  const yOf = (number) => 8 + number * BOX_PITCH;
  const touching = blocks.map(() => []);

  function edge(from, to, kind, d) {
    const node = svg(`path.edge.${kind}`, { d });
    touching[from].push(node);
    touching[to].push(node);
    return node;
  }
  const jumps = (side, kind, x, way) => side.bundles.flatMap((bundle) => bundle.from.map((from) => {
    const out = x + way * (12 + bundle.track * side.pitch), [start, end] = [yOf(from) + BOX_HEIGHT - 8, yOf(bundle.to) + 8];
    const turn = 4 * Math.sign(end - start), corner = out - 4 * way;
    const line = `M${x} ${start}H${corner}Q${out} ${start} ${out} ${start + turn}V${end - turn}Q${out} ${end} ${corner} ${end}H${x}`;
    return edge(from, bundle.to, kind, `${line}m${5 * way}-3L${x} ${end}l${5 * way} 3`);
  }));
  const falls = blocks.map((block, from) => block.to.includes(from + 1) &&
    edge(from, from + 1, "onward", `M${left + BOX_WIDTH / 2} ${yOf(from) + BOX_HEIGHT}V${yOf(from + 1)}m-3-5l3 5l3-5`));

  const boxes = blocks.map(({ start, end, depth }, number) => {
    const rows = model.rowOf[which].slice(start, end).map((at) => model.rows[at]);
    const changed = rows.filter((row) => row.kind !== "same" && row.kind !== "control").length;
    const heat = rows.reduce((sum, row) => sum + (row.share ?? 0), 0);
    const tone = rows.some((row) => row.faults) ? ".fault" : changed ? ".changed" : "";
    const remark = heat ? `${(100 * heat).toFixed(heat < 0.1 ? 1 : 0)}%` : changed ? `Δ ${changed}` : "";
    return svg(
      `g.block${tone}`, { transform: `translate(${left} ${yOf(number)})`, click: () => goTo(model.rowOf[which][start]) },
      svg("title", {}, `${hex(start * WORD_BYTES)} to ${hex((end - 1) * WORD_BYTES)}, ending in ${text[end - 1]}`),
      svg("rect.box", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 5 }),
      heat > 0 && svg("rect.heat", { width: BOX_WIDTH, height: BOX_HEIGHT, rx: 5, opacity: 0.6 * Math.sqrt(heat) }),
      svg("text.address", { x: 8, y: 14 }, hex(start * WORD_BYTES)),
      svg("text.remark", { x: BOX_WIDTH - 8, y: 14 }, remark),
      svg("text.size", { x: 8, y: 27 }, `${grouped(end - start)} instr.`),
      depth > 0 && svg("text.depth", { x: BOX_WIDTH - 8, y: 27 }, `loop ${depth}`),
    );
  });
  const node = el("div.scroller", {}, svg(
    "svg.graph", { width: left + BOX_WIDTH + forward.width, height: yOf(blocks.length), role: "img", "aria-label": "Control flow" },
    falls, jumps(forward, "onward", left + BOX_WIDTH, 1), jumps(back, "back", left, -1), boxes));

  let marked = [];
  function mark(index) {
    const number = blocks.findIndex(({ start, end }) => start <= index && index < end);
    if (number < 0) return;
    marked.forEach((each) => each.classList.remove("current"));
    marked = [boxes[number], ...touching[number]];
    marked.forEach((each) => each.classList.add("current"));
    const y = yOf(number) - node.scrollTop;
    if (y < 0 || y > node.clientHeight - BOX_PITCH) node.scrollTop = yOf(number) - node.clientHeight / 3;
  }
  return { node, mark };
}
